package engine

import "github.com/tenon-ml/tenon/internal/runtime/memory"

// bytesPerNode is about what a plan and its prepared steps take for each node of the graph.
const bytesPerNode = 1 << 10

// footprint is the part of a Program that weighs it for a cache.
type footprint struct {
	nodes      int
	addedBytes int // of the constants that it was the first to use
}

func (f *footprint) Footprint() int { return f.nodes*bytesPerNode + f.addedBytes }

// noteUse adds to c.added the size of each of values that no live program of the function has used.
func (c *Constants) noteUse(values []*memory.Buffer) {
	for _, value := range values {
		if value != nil && c.used.Get(value.ID()) == nil {
			c.used.Add(value.ID(), value)
			c.added += len(value.Bytes)
		}
	}
}
