// Mathematical constants.
#pragma once

#define CUDART_INF_F __builtin_inff()
#define CUDART_NAN_F __builtin_nanf("0x3fffff")
#define CUDART_MIN_DENORM_F __FLT_DENORM_MIN__
#define CUDART_MAX_NORMAL_F __FLT_MAX__
#define CUDART_NEG_ZERO_F (-0.0f)
#define CUDART_ZERO_F 0.0f
#define CUDART_ONE_F 1.0f
#define CUDART_INF __builtin_inf()
#define CUDART_NAN (-__builtin_nan(""))
#define CUDART_MIN_DENORM __DBL_DENORM_MIN__
#define CUDART_NEG_ZERO (-0.0)
#define CUDART_ZERO 0.0
#define CUDART_ONE 1.0

#define CUDART_PI M_PI
#define CUDART_PIO2 M_PI_2
#define CUDART_PIO4 M_PI_4
#define CUDART_SQRT_TWO M_SQRT2
#define CUDART_SQRT_HALF M_SQRT1_2
#define CUDART_LN2 M_LN2
#define CUDART_LNT M_LN10
#define CUDART_L2E M_LOG2E
#define CUDART_LGE M_LOG10E
#define CUDART_PI_F float(CUDART_PI)
#define CUDART_PIO2_F float(CUDART_PIO2)
#define CUDART_PIO4_F float(CUDART_PIO4)
#define CUDART_SQRT_TWO_F float(CUDART_SQRT_TWO)
#define CUDART_SQRT_HALF_F float(CUDART_SQRT_HALF)
#define CUDART_LN2_F float(CUDART_LN2)
#define CUDART_LNT_F float(CUDART_LNT)
#define CUDART_L2E_F float(CUDART_L2E)
#define CUDART_LGE_F float(CUDART_LGE)
