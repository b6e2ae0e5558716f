package engine

import "github.com/tenon-ml/tenon/internal/runtime/memory"

// bytesPerNode is about what a plan and its prepared steps take for each node of the graph.
const bytesPerNode = 1 << 10

// Footprint returns the memory that keeping the program adds to keeping the earlier ones of its function.
func (p *Program) Footprint() int { return p.nodes*bytesPerNode + p.addedBytes }

// noteUse adds to c.added the size of each of values that no live program of the function has used.
func (c *Constants) noteUse(values []*memory.Buffer) {
	for _, value := range values {
		if value != nil && c.used.Get(value.ID()) == nil {
			c.used.Add(value.ID(), value)
			c.added += len(value.Bytes)
		}
	}
}
