package tenon

import "github.com/tenon-ml/tenon/internal/graph/ir"

// Padding costs a copy of the input. Pooling does without it by cutting the result into regions
// whose windows lose the same elements to the padding: the interior, and each row of the border.

// mostRegions is where a loop for each region comes to cost more than the copy.
const mostRegions = 12

// stretch is the positions along one axis whose windows hold the same number of the input's elements.
type stretch struct {
	start, positions int // the first element that is read, and the number of windows
	held             int // the input's elements in a window
	counted          int // those and the padding, without what Ceil adds
}

// stretches returns those of spatial axis i, or nil if they are too many or a window holds only padding.
func (p *pooling) stretches(i int) (all []stretch) {
	m, window := p.moves[i], p.window[i]
	extent := ir.Dilated(window, m.Dilation)
	end := p.inputs[i] + min(m.After, 0)
	positions := ir.Positions(m.Before+p.inputs[i]+m.After+p.overhang[i], extent, m.Stride)
	for at := 0; at < positions; {
		start := at*m.Stride - m.Before
		below := func(limit int) int { return min(ir.Positions(limit-start, 1, m.Dilation), window) }
		s := stretch{positions: 1, held: below(end) - below(0), counted: below(p.inputs[i] + m.After)}
		if s.held <= 0 || len(all) == mostRegions || m.InputDilation > 1 {
			return nil
		}
		s.start = start + below(0)*m.Dilation
		if s.held == window {
			s.positions = ir.Positions(end-start, extent, m.Stride)
		}
		all = append(all, s)
		at += s.positions
	}
	return all
}

// byRegions joins what f makes of each region's windows, or returns nil if the input must be padded instead.
func (p *pooling) byRegions(x *ir.Node, f func(windows *ir.Node, held, counted int) *ir.Node) *ir.Node {
	if x.Varying != nil && x.Varying.Table.Exports() {
		return nil // other runtimes have pools that pad
	}
	stretches, regions := make([][]stretch, len(p.axes)), 1
	for i := range stretches {
		if ir.SizeOf(x, p.axes[i]).Varies() {
			return nil
		}
		stretches[i] = p.stretches(i)
		regions *= len(stretches[i])
	}
	if regions == 0 || regions > mostRegions {
		return nil
	}
	var from func(i int, x *ir.Node, held, counted int) *ir.Node
	from = func(i int, x *ir.Node, held, counted int) *ir.Node {
		if i == len(p.axes) {
			return f(x, held, counted)
		}
		var parts []*ir.Node
		for _, s := range stretches[i] {
			length := (s.positions-1)*p.moves[i].Stride + ir.Dilated(s.held, p.moves[i].Dilation)
			windows := p.slide(ir.SliceAt(x, p.axes[i], s.start, length, 1), i, s.held)
			parts = append(parts, from(i+1, windows, held*s.held, counted*s.counted))
		}
		return ir.NewConcat(p.axes[i], parts...)
	}
	return from(0, x, 1, 1)
}
