package run

import (
	"runtime"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Code is a kernel in executable memory, which is unmapped when the last user drops it.
type Code struct {
	entry      uintptr
	FrameBytes int // the arguments and the room for spilled registers
}

// Load copies machine code into pages of its own, which are writable and then executable, never both.
func Load(machineCode []byte, frameBytes int) (*Code, error) {
	entry, unmap, err := mapExecutable(machineCode)
	if err != nil {
		return nil, fault.New(fault.ErrBackend, "cannot get executable memory: %v", err)
	}
	code := &Code{entry: entry, FrameBytes: memory.Align(frameBytes)}
	runtime.AddCleanup(code, func(unmap func()) { unmap() }, unmap)
	return code, nil
}

// Call runs the kernel. Its arguments are the first words of frame, and the caller keeps what they point to alive.
func (c *Code) Call(frame []uint64) {
	_ = frame[c.FrameBytes/8-1]
	enter(c.entry, &frame[0])
	runtime.KeepAlive(c)
}
