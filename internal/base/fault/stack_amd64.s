#include "textflag.h"

// func returnAddress(depth int) uintptr
TEXT ·returnAddress(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ depth+0(FP), CX
	MOVQ BP, AX

outward:
	DECQ  CX
	JZ    found
	MOVQ  (AX), AX
	TESTQ AX, AX
	JNZ   outward
	MOVQ  AX, ret+8(FP)
	RET

found:
	MOVQ 8(AX), AX
	MOVQ AX, ret+8(FP)
	RET
