#include "textflag.h"

// func returnAddress(depth int) uintptr
TEXT ·returnAddress(SB), NOSPLIT|NOFRAME, $0-16
	MOVD depth+0(FP), R1
	MOVD R29, R0

outward:
	SUB  $1, R1
	CBZ  R1, found
	MOVD (R0), R0
	CBNZ R0, outward
	MOVD R0, ret+8(FP)
	RET

found:
	MOVD 8(R0), R0
	MOVD R0, ret+8(FP)
	RET
