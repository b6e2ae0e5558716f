package gen

import (
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Locate returns the address that lies offset elements past an access's start.
func Locate(buffers [][]byte, a *plan.Access, offset int) uint64 {
	position := uint64((a.Start(buffers) + offset) * kernel.ElementBytes(a))
	if a.Buffer == plan.NoBuffer {
		return position
	}
	return uint64(memory.Address(buffers[a.Buffer])) + position
}

func AddressOf[T any](elements []T) uint64 { return uint64(memory.Address(memory.BytesOf(elements))) }
