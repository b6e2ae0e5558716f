package memory

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/fault"
)

// assumedMemory stands in where the system does not say how much it has.
const assumedMemory = min(1<<38, math.MaxInt)

// defaultLimit leaves a tenth for what is not counted: code, stacks and small allocations.
var defaultLimit = sync.OnceValue(func() int {
	if size := systemMemory(); size > 0 {
		return int(min(size-size/10, math.MaxInt))
	}
	return assumedMemory
})

var chosenLimit atomic.Int64

// Limit returns the most bytes that this process may hold.
func Limit() int {
	if limit := chosenLimit.Load(); limit > 0 {
		return int(limit)
	}
	return defaultLimit()
}

// SetLimit changes Limit: to the default, if bytes is not positive.
func SetLimit(bytes int) { chosenLimit.Store(int64(bytes)) }

// Check refuses a size above limit, or above Limit if limit is 0. It runs before
// allocating, because Go ends the process when an allocation fails.
func Check(size, limit int) error {
	if limit == 0 || limit > Limit() {
		limit = Limit()
	}
	if size > limit {
		return fault.New(fault.ErrMemory, "needs %s of memory, and the limit is %s", Format(size), Format(limit))
	}
	return nil
}

// Format writes a number of bytes in a unit that suits it.
func Format(size int) string {
	if size < 1024 {
		return fmt.Sprintf("%d B", size)
	}
	value, unit := float64(size)/1024, 0
	for ; value >= 1024; unit++ {
		value /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", value, "KMGTPE"[unit])
}
