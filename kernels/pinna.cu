// All kernels as one module. `make ptx` turns it into pinna.ptx, which the crate embeds.

#include "filter_bank.cu"
#include "gate.cu"
#include "layers.cu"
#include "operators.cu"
#include "steer.cu"
#include "vote.cu"
#include "whiten.cu"
