// All kernels as one module. `make ptx` turns it into pinna.ptx, which the crate embeds.

#include "filter_bank.cu"
#include "layers.cu"
#include "maps.cu"
#include "operators.cu"
