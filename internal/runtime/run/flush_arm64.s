//go:build unix

#include "textflag.h"

#define INNER_SHAREABLE $11

// func cacheType() uint64
TEXT ·cacheType(SB), NOSPLIT|NOFRAME, $0-8
	MRS  CTR_EL0, R0
	MOVD R0, ret+0(FP)
	RET

// func cleanDataLines(start, end, line uintptr)
TEXT ·cleanDataLines(SB), NOSPLIT|NOFRAME, $0-24
	MOVD start+0(FP), R0
	MOVD end+8(FP), R1
	MOVD line+16(FP), R2

next:
	DC  CVAU, R0
	ADD R2, R0
	CMP R1, R0
	BLO next
	DSB INNER_SHAREABLE
	RET

// func invalidateInstructionLines(start, end, line uintptr)
TEXT ·invalidateInstructionLines(SB), NOSPLIT|NOFRAME, $0-24
	MOVD start+0(FP), R0
	MOVD end+8(FP), R1
	MOVD line+16(FP), R2

next:
	WORD $0xD50B7520 // IC IVAU, R0, which Go's assembler lacks
	ADD  R2, R0
	CMP  R1, R0
	BLO  next
	DSB  INNER_SHAREABLE
	RET
