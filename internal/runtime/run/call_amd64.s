#include "textflag.h"

// func pause()
TEXT ·pause(SB), NOSPLIT, $0-0
	PAUSE
	RET

// func Fence()
TEXT ·Fence(SB), NOSPLIT, $0-0
	SFENCE
	RET

// func enter(code uintptr, frame *uint64)
//
// The kernel is a leaf that uses no stack, so it returns straight to our caller.
TEXT ·enter(SB), NOSPLIT, $0-16
	MOVQ code+0(FP), AX
	MOVQ frame+8(FP), DI
	JMP  AX
