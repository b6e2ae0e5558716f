#include "textflag.h"

// STEP is step in walk.go, for the lane whose slot is in r.
#define STEP(r, lane) \
	MOVL 8(SI)(r*4), AX         \
	ORL  AX, DX                 \
	MOVL (4*lane)(DI)(AX*4), AX \
	CMPL (SI)(r*4), AX          \
	MOVL 16(SI)(r*4), r         \
	ADCL $0, r

// func walk32(at *[8]uint32, slots *uint32, keys *uint32, depth int)
TEXT ·walk32(SB), NOSPLIT, $0-32
	MOVQ at+0(FP), AX
	MOVQ slots+8(FP), SI
	MOVQ keys+16(FP), DI
	MOVQ depth+24(FP), CX
	MOVL 0(AX), BX
	MOVL 4(AX), R8
	MOVL 8(AX), R9
	MOVL 12(AX), R10
	MOVL 16(AX), R11
	MOVL 20(AX), R12
	MOVL 24(AX), R13
	MOVL 28(AX), R14

level:
	DECQ  CX
	JL    done
	XORL  DX, DX
	STEP(BX, 0)
	STEP(R8, 1)
	STEP(R9, 2)
	STEP(R10, 3)
	STEP(R11, 4)
	STEP(R12, 5)
	STEP(R13, 6)
	STEP(R14, 7)
	TESTL DX, DX
	JNE   level

done:
	MOVQ at+0(FP), AX
	MOVL BX, 0(AX)
	MOVL R8, 4(AX)
	MOVL R9, 8(AX)
	MOVL R10, 12(AX)
	MOVL R11, 16(AX)
	MOVL R12, 20(AX)
	MOVL R13, 24(AX)
	MOVL R14, 28(AX)
	RET
