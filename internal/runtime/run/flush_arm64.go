//go:build unix

package run

import (
	"runtime"

	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// linesPerBarrier is how many invalidations Apple's sys_icache_invalidate allows between barriers, on the
// processors that it lists as needing them. All get them here, since Linux runs on those processors too.
const linesPerBarrier = 20

// flushInstructionCache makes every core fetch code that starts a page as it was just written.
func flushInstructionCache(code []byte) {
	dataLine, instructionLine := cacheLines()
	start := memory.Address(code)
	end := start + uintptr(len(code))
	cleanDataLines(start, end, dataLine)
	for span := linesPerBarrier * instructionLine; start < end; start += span {
		invalidateInstructionLines(start, min(start+span, end), instructionLine)
	}
}

// cacheLines returns the size of the smallest line in each kind of cache.
func cacheLines() (data, instructions uintptr) {
	if runtime.GOOS == "darwin" {
		return 64, 64 // reading the register there is an illegal instruction
	}
	const wordBytes = 4
	sizes := cacheType()
	return wordBytes << (sizes >> 16 & 15), wordBytes << (sizes & 15)
}

// cacheType reads CTR_EL0.
func cacheType() uint64

func cleanDataLines(start, end, line uintptr)

// invalidateInstructionLines ends with a barrier, as cleanDataLines does.
func invalidateInstructionLines(start, end, line uintptr)
