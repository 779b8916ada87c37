// A forest in R is a list of the vectors in predict/forest.h. This makes one, and keeps a checked model for one.
#include "r/forest.h"

#include <stddef.h>

typedef enum { PER_FEATURE, PER_OUTPUT, PER_TREE_END, PER_NODE, PER_TABLE, PER_RANK, PER_SET_BYTE, EXTENTS } extent;

#define FIELD(name, type, per) \
  { #name, type, per, offsetof(eb_forest, name) }
static const struct {
  const char *name;
  SEXPTYPE type;
  extent per;
  size_t offset;
} fields[] = {
    FIELD(levels, INTSXP, PER_FEATURE),    FIELD(base, REALSXP, PER_OUTPUT), FIELD(tree_start, INTSXP, PER_TREE_END),
    FIELD(input, INTSXP, PER_NODE),        FIELD(left, INTSXP, PER_NODE),    FIELD(threshold, REALSXP, PER_NODE),
    FIELD(missing_left, RAWSXP, PER_NODE), FIELD(value, REALSXP, PER_NODE),  FIELD(gain, REALSXP, PER_NODE),
    FIELD(cover, REALSXP, PER_NODE),       FIELD(rows, INTSXP, PER_NODE),    FIELD(table_feature, INTSXP, PER_TABLE),
    FIELD(ranks, RAWSXP, PER_RANK),        FIELD(sets, RAWSXP, PER_SET_BYTE)};
enum { FIELDS = sizeof fields / sizeof *fields };

static void point_field(eb_forest *forest, int field, SEXP vector) {
  const void *values = DATAPTR_RO(vector);
  memcpy((char *)forest + fields[field].offset, (const void *)&values, sizeof values);
}

SEXP r_new_forest(eb_forest *counts, int64_t nodes, int64_t level_ranks) {
  const int64_t lengths[EXTENTS] = {counts->features, counts->outputs, (int64_t)counts->trees + 1, nodes,
                                    counts->tables,   level_ranks,     counts->set_bytes};
  r_require((double)nodes * (4 * sizeof(double) + 3 * sizeof(int32_t) + 1), "The model");
  const char *names[FIELDS + 1] = {[FIELDS] = ""};
  for (int i = 0; i < FIELDS; i++) names[i] = fields[i].name;
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, names));
  for (int i = 0; i < FIELDS; i++) {
    point_field(counts, i, SET_VECTOR_ELT(list, i, Rf_allocVector(fields[i].type, lengths[fields[i].per])));
  }
  UNPROTECT(1);
  return list;
}

eb_forest r_forest(SEXP list) {
  eb_forest forest = {0};
  int64_t lengths[EXTENTS] = {0};
  for (int i = 0; i < FIELDS; i++) {
    SEXP vector = r_field(list, fields[i].name);
    if (fields[i].per == PER_SET_BYTE && Rf_isNull(vector)) continue; // format 1 has no sets
    const bool is_first = i == 0 || fields[i].per != fields[i - 1].per;
    if ((SEXPTYPE)TYPEOF(vector) != fields[i].type || Rf_isObject(vector)) {
      r_stop(EB_ERROR_MODEL, "The model is damaged: its forest's `%s` is missing or of the wrong type.",
             fields[i].name);
    }
    if (is_first) lengths[fields[i].per] = XLENGTH(vector);
    if (XLENGTH(vector) != lengths[fields[i].per] || (XLENGTH(vector) > INT32_MAX && fields[i].per < PER_RANK)) {
      r_stop(EB_ERROR_MODEL, "The model is damaged: its forest's `%s` has the wrong length.", fields[i].name);
    }
    point_field(&forest, i, vector);
  }
  forest.features = (int32_t)lengths[PER_FEATURE];
  forest.outputs = (int32_t)lengths[PER_OUTPUT];
  forest.trees = (int32_t)lengths[PER_TREE_END] - 1;
  forest.tables = (int32_t)lengths[PER_TABLE];
  forest.set_bytes = lengths[PER_SET_BYTE];
  eb_status status = {EB_OK, ""};
  eb_forest_check(&forest, lengths[PER_NODE], lengths[PER_RANK], &status);
  r_raise(&status);
  return forest;
}

static SEXP model_tag(void) { return Rf_install("emberboost_model"); }
static SEXP handle_tag(void) { return Rf_install("emberboost_forest"); }

static void free_model(SEXP pointer) {
  eb_compiled_forest *model = R_ExternalPtrAddr(pointer);
  if (model) eb_compiled_forest_free(model);
  eb_heap_free(model);
  R_ClearExternalPtr(pointer);
}

// The model keeps the list alive and shared, so R copies it before any change: the same list has the same contents.
static SEXP new_model(SEXP list) {
  const eb_forest forest = r_forest(list);
  MARK_NOT_MUTABLE(list);
  SEXP pointer = PROTECT(R_MakeExternalPtr(NULL, model_tag(), list));
  R_RegisterCFinalizer(pointer, free_model);
  eb_compiled_forest *model = r_new(sizeof *model);
  model->forest = forest;
  R_SetExternalPtrAddr(pointer, model);
  UNPROTECT(1);
  return pointer;
}

eb_compiled_forest *r_model(SEXP pointer) {
  if (TYPEOF(pointer) != EXTPTRSXP || R_ExternalPtrTag(pointer) != model_tag() || !R_ExternalPtrAddr(pointer)) {
    r_stop(EB_ERROR_MODEL, "The model's pointer is not valid.");
  }
  return R_ExternalPtrAddr(pointer);
}

SEXP ffi_forest_handle(void) { return R_MakeExternalPtr(NULL, handle_tag(), R_NilValue); }

static bool is_handle(SEXP handle) { return TYPEOF(handle) == EXTPTRSXP && R_ExternalPtrTag(handle) == handle_tag(); }

// A booster's handle remembers the last model made through it. It does so by a weak reference, whose contents
// saveRDS() leaves out; an ordinary one would write the forest twice. That refers back to the handle, so it is kept in
// an environment, where object.size() does not follow it.
static SEXP kept_reference(SEXP handle) { return Rf_eval(model_tag(), R_ExternalPtrProtected(handle)); }

static SEXP kept_model(SEXP handle) {
  return is_handle(handle) && R_ExternalPtrAddr(handle) ? R_WeakRefValue(kept_reference(handle)) : R_NilValue;
}

// The booster's model, if its attribute `check` is this very booster; otherwise NULL.
SEXP ffi_known_model(SEXP booster, SEXP check) {
  SEXP kept = kept_model(r_field(booster, "pointer"));
  const bool is_known =
      kept != R_NilValue && R_ExternalPtrProtected(kept) == r_field(booster, "forest") &&
      R_compute_identical(Rf_getAttrib(kept, Rf_installChar(STRING_ELT(check, 0))), booster, IDENT_USE_CLOENV);
  return is_known ? kept : R_NilValue;
}

SEXP ffi_forest_model(SEXP handle, SEXP list) {
  if (!is_handle(handle)) return new_model(list);
  SEXP kept = kept_model(handle);
  if (kept != R_NilValue && R_ExternalPtrProtected(kept) == list) return kept;
  SEXP pointer = PROTECT(new_model(list));
  if (kept != R_NilValue) {
    R_RunWeakRefFinalizer(kept_reference(handle)); // or it would hold its model for as long as the handle lives
    // R cannot see this memory, so a loop of edits might pile it up between collections.
    if (!r_model(kept)->readers) eb_compiled_forest_free(r_model(kept));
  }
  SEXP holder = PROTECT(R_NewEnv(R_EmptyEnv, FALSE, 0));
  Rf_defineVar(model_tag(), PROTECT(R_MakeWeakRef(handle, pointer, R_NilValue, FALSE)), holder);
  R_SetExternalPtrProtected(handle, holder);
  R_SetExternalPtrAddr(handle, R_ExternalPtrAddr(pointer));
  UNPROTECT(3);
  return pointer;
}
