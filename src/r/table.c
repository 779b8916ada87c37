// Points an eb_table at the vectors of an encode_features() result, checking all that the core will rely on.
#include "r/glue.h"

static void require(bool holds) {
  if (!holds) r_stop(EB_ERROR_INPUT, "The data is damaged: its parts do not fit its stated size.");
}

// The read-only accessors matter: asking to write would copy a vector that R has wrapped.
static eb_input values_of(SEXP vector) {
  switch (TYPEOF(vector)) {
  case INTSXP: return (eb_input){.type = EB_INT32, .values = INTEGER_RO(vector)};
  case LGLSXP: return (eb_input){.type = EB_INT32, .values = LOGICAL_RO(vector)};
  default:
    require(TYPEOF(vector) == REALSXP);
    return (eb_input){.type = Rf_inherits(vector, "integer64") ? EB_INT64 : EB_DOUBLE, .values = REAL_RO(vector)};
  }
}

// A part's first values, from which all of its columns are found. Asking R again for each would take longer than
// predicting a row.
typedef struct {
  eb_input first;
  R_xlen_t entries, columns;
  const int *starts, *indices; // of a sparse matrix
} part_view;

static eb_input moved(eb_input input, R_xlen_t count) {
  input.values = (const char *)input.values + count * (input.type == EB_INT32 ? sizeof(int32_t) : sizeof(double));
  return input;
}

static part_view dense_view(SEXP part) { return (part_view){.first = values_of(part), .entries = XLENGTH(part)}; }

static eb_input dense_column(const part_view *part, R_xlen_t column, int32_t rows) {
  require((column + 1) * rows <= part->entries);
  return moved(part->first, column * rows);
}

static bool are_rows_in_order(const int *indices, int32_t count, int32_t rows) {
  int unsorted = 0;
  for (int32_t k = 1; k < count; k++) unsorted |= indices[k] <= indices[k - 1];
  return !unsorted && (!count || (indices[0] >= 0 && indices[count - 1] < rows));
}

static part_view sparse_view(SEXP matrix) {
  SEXP starts = R_do_slot(matrix, Rf_install("p")), indices = R_do_slot(matrix, Rf_install("i"));
  require(TYPEOF(starts) == INTSXP && TYPEOF(indices) == INTSXP);
  const part_view values = dense_view(R_do_slot(matrix, Rf_install("x")));
  return (part_view){.first = values.first,
                     .entries = EB_MIN(XLENGTH(indices), values.entries),
                     .columns = XLENGTH(starts) - 1,
                     .starts = INTEGER_RO(starts),
                     .indices = INTEGER_RO(indices)};
}

static eb_input sparse_column(const part_view *part, R_xlen_t column, int32_t rows) {
  require(column < part->columns);
  const int32_t first = part->starts[column], end = part->starts[column + 1];
  require(first >= 0 && first <= end && end <= part->entries);

  eb_input input = moved(part->first, first);
  input.sparse = true;
  input.rows = part->indices + first;
  input.stored = end - first;
  require(are_rows_in_order(input.rows, input.stored, rows));
  return input;
}

// A part from encode_bins(), which only the package makes.
static eb_input binned_column(SEXP part, int32_t rows) {
  SEXP bins = r_field(part, "bins"), stored = r_field(part, "rows");
  const bool narrow = TYPEOF(bins) == RAWSXP, sparse = !Rf_isNull(stored);
  require(Rf_xlength(bins) == (sparse ? XLENGTH(stored) : rows));
  return (eb_input){.type = narrow ? EB_BIN8 : EB_BIN32,
                    .values = narrow ? (const void *)RAW_RO(bins) : INTEGER_RO(bins),
                    .sparse = sparse,
                    .rows = sparse ? INTEGER_RO(stored) : NULL,
                    .stored = sparse ? LENGTH(stored) : 0,
                    .meanings = REAL_RO(r_field(part, "meanings"))};
}

// A part from recoded_factor().
static eb_input recoded_column(SEXP part, int32_t rows, int32_t levels) {
  SEXP recode = r_field(part, "recode");
  const part_view codes = dense_view(r_field(part, "column"));
  eb_input input = dense_column(&codes, 0, rows);
  require(input.type == EB_INT32 && levels > 0 && TYPEOF(recode) == INTSXP && XLENGTH(recode) > 0);
  input.recode = INTEGER_RO(recode);
  input.own_levels = LENGTH(recode) - 1;
  for (int32_t k = 0; k <= input.own_levels; k++) require(input.recode[k] >= 0 && input.recode[k] <= levels);
  return input;
}

static const int *per_feature(SEXP encoded, const char *name, int32_t features) {
  SEXP vector = r_field(encoded, name);
  require(TYPEOF(vector) == INTSXP && XLENGTH(vector) == features);
  return INTEGER_RO(vector);
}

static int32_t recipe_kind(SEXP name) {
  static const char *const names[EB_RECIPE_KINDS] = {
      [EB_PRODUCT] = "product", [EB_RATIO] = "ratio", [EB_WEIGHTED_SUM] = "sum", [EB_CROSS] = "cross"};
  int32_t kind = 0;
  while (kind < EB_RECIPE_KINDS && strcmp(CHAR(Rf_asChar(name)), names[kind]) != 0) kind++;
  require(kind < EB_RECIPE_KINDS);
  return kind;
}

// A result of new_recipe(), over the first `features` of `inputs`.
static eb_input derived_column(SEXP given, const eb_input *inputs, int32_t features) {
  SEXP operands = r_field(given, "operands"), table = r_field(given, "table");
  require(TYPEOF(operands) == INTSXP && XLENGTH(operands) >= 1 && XLENGTH(operands) <= EB_MAX_OPERANDS);
  require(Rf_isNull(table) || TYPEOF(table) == REALSXP);
  eb_recipe *recipe = (eb_recipe *)R_alloc(1, sizeof *recipe);
  *recipe = (eb_recipe){.kind = recipe_kind(r_field(given, "kind")),
                        .count = LENGTH(operands),
                        .operands = INTEGER_RO(operands),
                        .table = Rf_isNull(table) ? NULL : REAL_RO(table)};
  if (recipe->kind == EB_CROSS) recipe->levels = (int32_t)(Rf_xlength(table) / recipe->count);
  require(Rf_xlength(table) == eb_recipe_table_size(recipe));
  for (int32_t k = 0; k < recipe->count; k++) require(recipe->operands[k] >= 1 && recipe->operands[k] <= features);
  return (eb_input){.type = EB_DERIVED, .values = inputs, .levels = recipe->levels, .recipe = recipe};
}

eb_table r_table(SEXP encoded) {
  SEXP parts = r_field(encoded, "parts");
  const int32_t rows = Rf_asInteger(r_field(encoded, "rows"));
  const int32_t features = Rf_length(r_field(encoded, "part"));
  SEXP derived = r_field(encoded, "derived");
  require(TYPEOF(parts) == VECSXP && rows >= 0 && (Rf_isNull(derived) || TYPEOF(derived) == VECSXP));
  const int32_t all = features + Rf_length(derived);
  const int *part = per_feature(encoded, "part", features);
  const int *column = per_feature(encoded, "column", features);
  const int *levels = per_feature(encoded, "levels", features);

  eb_input *inputs = (eb_input *)R_alloc((size_t)all, sizeof *inputs);
  part_view view = {0};
  for (int32_t j = 0, viewed = NA_INTEGER; j < features; j++) {
    require(part[j] >= 1 && column[j] >= 1 && levels[j] >= 0);
    if (part[j] != viewed) {
      require(part[j] <= XLENGTH(parts));
      SEXP source = VECTOR_ELT(parts, part[j] - 1);
      const bool is_list = TYPEOF(source) == VECSXP;
      if (is_list && Rf_inherits(source, "ember_binned")) {
        inputs[j] = binned_column(source, rows);
      } else if (is_list && Rf_inherits(source, "ember_recoded")) {
        inputs[j] = recoded_column(source, rows, levels[j]);
      } else {
        view = TYPEOF(source) == S4SXP ? sparse_view(source) : dense_view(source);
        viewed = part[j];
      }
    }
    if (part[j] == viewed) {
      inputs[j] = view.starts ? sparse_column(&view, column[j] - 1, rows) : dense_column(&view, column[j] - 1, rows);
    }
    inputs[j].levels = levels[j];
  }
  for (int32_t j = features; j < all; j++)
    inputs[j] = derived_column(VECTOR_ELT(derived, j - features), inputs, features);
  return (eb_table){.inputs = inputs, .rows = rows, .features = all};
}

// One feature of an encode_features() result as doubles, even a derived one. It counts from 1.
SEXP ffi_feature_values(SEXP encoded, SEXP feature) {
  const eb_table table = r_table(encoded);
  const int32_t j = Rf_asInteger(feature);
  require(j >= 1 && j <= table.features);
  SEXP values = Rf_allocVector(REALSXP, table.rows);
  eb_input_read_rows(&table.inputs[j - 1], 0, table.rows, REAL(values));
  for (int32_t row = 0; row < table.rows; row++) {
    if (isnan(REAL(values)[row])) REAL(values)[row] = NA_REAL;
  }
  return values;
}

// Whether each column holds numbers that no class or shape gives another meaning.
SEXP ffi_are_plain_numbers(SEXP columns) {
  SEXP result = PROTECT(Rf_allocVector(LGLSXP, XLENGTH(columns)));
  for (R_xlen_t j = 0; j < XLENGTH(columns); j++) {
    SEXP column = VECTOR_ELT(columns, j);
    LOGICAL(result)[j] = (Rf_isReal(column) || Rf_isInteger(column)) && !Rf_isObject(column) && !Rf_isArray(column);
  }
  UNPROTECT(1);
  return result;
}

static bool do_names_fit(SEXP names, const int *size) {
  bool fit = TYPEOF(names) == VECSXP && XLENGTH(names) == 2;
  for (int side = 0; fit && side < 2; side++) {
    SEXP labels = VECTOR_ELT(names, side);
    fit = Rf_isNull(labels) || (Rf_isString(labels) && XLENGTH(labels) == size[side]);
  }
  return fit;
}

// Whether an S4 object is a dgCMatrix that is surely valid. methods::validObject() takes longer than predicting a row.
SEXP ffi_is_sound_sparse(SEXP x) {
  if (strcmp(CHAR(Rf_asChar(Rf_getAttrib(x, R_ClassSymbol))), "dgCMatrix") != 0) return Rf_ScalarLogical(false);
  SEXP dim = Rf_getAttrib(x, Rf_install("Dim")), starts = Rf_getAttrib(x, Rf_install("p"));
  SEXP indices = Rf_getAttrib(x, Rf_install("i")), values = Rf_getAttrib(x, Rf_install("x"));
  if (!Rf_isInteger(dim) || XLENGTH(dim) != 2 || !Rf_isInteger(starts) || !Rf_isInteger(indices) ||
      !Rf_isReal(values)) {
    return Rf_ScalarLogical(false);
  }
  const int *size = INTEGER_RO(dim), *start = INTEGER_RO(starts);
  bool sound = size[0] >= 0 && size[1] >= 0 && XLENGTH(starts) - 1 == size[1] && start[0] == 0 &&
               start[size[1]] == XLENGTH(indices) && XLENGTH(values) == XLENGTH(indices) &&
               do_names_fit(Rf_getAttrib(x, Rf_install("Dimnames")), size);
  const int *rows = INTEGER_RO(indices);
  for (int j = 0; sound && j < size[1]; j++) {
    sound = start[j] <= start[j + 1] && start[j + 1] <= start[size[1]] &&
            are_rows_in_order(rows + start[j], start[j + 1] - start[j], size[0]);
  }
  return Rf_ScalarLogical(sound);
}
