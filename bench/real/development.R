# More real data, from modeldata, mlbench, ISLR, kernlab, MASS and nycflights13. Read it after cases.R.
# development$NAME() is as cases$NAME() there.

logged <- function(make_case) {
  function() {
    case <- make_case()
    case$y <- log(case$y)
    case
  }
}

development <- list(
  boston = packaged("BostonHousing", "mlbench", "medv", "regression"),
  car_prices = packaged("car_prices", "modeldata", "Price", "regression"),
  sacramento = packaged("Sacramento", "modeldata", "price", "regression"),
  schools = packaged("nlschools", "MASS", "lang", "regression"),
  ames = logged(packaged("ames", "modeldata", "Sale_Price", "regression")),
  wage = packaged("Wage", "ISLR", "wage", "regression", drop = c("logwage", "region")),
  deliveries = packaged("deliveries", "modeldata", "time_to_delivery", "regression"),
  hotel_rates = packaged("hotel_rates", "modeldata", "avg_price_per_room", "regression"),
  visibility = packaged("weather", "nycflights13", "visib", "regression", drop = c("year", "time_hour")),
  pima = packaged("PimaIndiansDiabetes2", "mlbench", "diabetes", "binary"),
  attrition = packaged("attrition", "modeldata", "Attrition", "binary"),
  cells = packaged("cells", "modeldata", "class", "binary", drop = "case"),
  spam = packaged("spam", "kernlab", "type", "binary"),
  wa_churn = packaged("wa_churn", "modeldata", "churn", "binary", event = "Yes"),
  lending_club = packaged("lending_club", "modeldata", "Class", "binary", event = "bad"),
  vehicle = packaged("Vehicle", "mlbench", "Class", "multiclass"),
  vowel = packaged("Vowel", "mlbench", "Class", "multiclass"),
  hpc = packaged("hpc_data", "modeldata", "class", "multiclass"),
  marital = packaged("income", "kernlab", "MARITAL.STATUS", "multiclass", drop = "DUAL.INCOMES"),
  home_runs = packaged("Hitters", "ISLR", "HmRun", "count"),
  inquiries = packaged("lending_club", "modeldata", "inq_last_12m", "count")
)
