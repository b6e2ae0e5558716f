package selection

import (
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
)

// chooseDirect gives each task all the channels of some pixels of one row, so few that their sums stay in
// the nearest cache.
func chooseDirect(p *plan.Conv, m *machine.Description) *plan.DirectConv {
	d := &plan.DirectConv{Conv: p, Channels: channelParts(p, m), SumsStride: m.Unaliased(p.Groups * p.Out)}
	vectors := min(tiling.CeilDiv(p.Out, m.Lanes(p.DType)), len(m.Direct))
	d.Tiles = tiling.Evenly(p.Along.Outputs, m.Direct[vectors-1].Rows, 1)

	perPixel := directCycles(d, m)
	d.Cycles = tiling.Estimate(p.Images(), p.Down.Outputs, p.Along.Outputs, perPixel)
	fitting := m.L1Cache / 2 / (d.SumsStride * p.DType.Size())
	d.Tasks = tiling.Evenly(p.Along.Outputs, min(fitting, m.CyclesPerTask(d.Cycles)/perPixel), d.Tiles.Size)
	return d
}

// directCycles is for one pixel: each vector of its channels takes a cycle a term, and then the epilogue.
func directCycles(d *plan.DirectConv, m *machine.Description) (cycles int) {
	perVector := d.Depth + d.Epilogue.Cost()
	for _, part := range d.Channels {
		cycles += tiling.Estimate(part.Bundles, tiling.CeilDiv(part.Outs, m.Lanes(d.DType)), perVector)
	}
	return cycles
}

// channelParts covers the channels with vectors of whole groups if they are small, or else with pieces of each.
func channelParts(p *plan.Conv, m *machine.Description) (parts []plan.ChannelPart) {
	const shuffledVectors = 2 // one shuffle picks a bundle's inputs from so many
	lanes := m.Lanes(p.DType)
	if together := min(lanes/p.Out, shuffledVectors*lanes/p.In, p.Groups); together > 1 {
		parts = append(parts, plan.ChannelPart{Groups: together, Bundles: p.Groups / together, Outs: p.Out})
		if rest := p.Groups % together; rest > 0 {
			parts = append(parts, plan.ChannelPart{Group: p.Groups - rest, Groups: rest, Bundles: 1, Outs: p.Out})
		}
		return parts
	}
	widest := m.Direct[len(m.Direct)-1].Vectors * lanes
	for out := 0; out < p.Out; out += widest {
		parts = append(parts, plan.ChannelPart{Groups: 1, Bundles: p.Groups, Out: out, Outs: min(p.Out-out, widest)})
	}
	return parts
}
