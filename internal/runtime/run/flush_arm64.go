//go:build unix

package run

import (
	"runtime"

	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// flushInstructionCache makes every core fetch code that starts a page as it was just written.
func flushInstructionCache(code []byte) {
	dataLine, instructionLine := cacheLines()
	start := memory.Address(code)
	cleanDataLines(start, start+uintptr(len(code)), dataLine)
	invalidateInstructionLines(start, start+uintptr(len(code)), instructionLine)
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

func invalidateInstructionLines(start, end, line uintptr)
