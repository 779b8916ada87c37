// Where an objective starts: its units, and the constant score that fits best.
#pragma once

#include "objective/objective.h"

// An output's labels as the loss sees them, before centring: for a location loss, less the offset.
eb_series eb_label_series(const eb_objective *objective, const eb_labels *labels, int32_t output);

// Sets the objective's base, centre, unit and label_unit from the host's labels. Returns whether the base is final.
bool eb_choose_base(eb_device *device, eb_objective *objective, const eb_loss_settings *settings,
                    const eb_labels *labels);

// Moves the base and the scores of an open objective to the least loss, by Newton steps.
void eb_polish_base(eb_device *device, eb_objective *objective);
