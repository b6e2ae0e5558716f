#include "textflag.h"

// func pause()
//
// YIELD does nothing on most cores, where ISB waits a little.
TEXT ·pause(SB), NOSPLIT|NOFRAME, $0-0
	ISB $15
	RET

// func enter(code uintptr, frame *uint64)
//
// The kernel is a leaf that uses no stack, so it returns straight to our caller.
// Another core may have written it, so this one drops whatever it has fetched.
TEXT ·enter(SB), NOSPLIT|NOFRAME, $0-16
	MOVD code+0(FP), R1
	MOVD frame+8(FP), R0
	ISB  $15
	JMP  (R1)
