#pragma once

#include "frit/nn/dropout.hpp"
#include "frit/nn/functions.hpp"
#include "frit/nn/init.hpp"
#include "frit/nn/linear.hpp"
#include "frit/nn/mode.hpp"
#include "frit/nn/normalization.hpp"
#include "frit/nn/parameters.hpp"
