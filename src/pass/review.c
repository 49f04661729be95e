/* Reports the sizes at which a model cannot be right. */
#include "pass/pass.h"
