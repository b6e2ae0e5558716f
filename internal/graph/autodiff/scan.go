package autodiff

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// scanParts splits what stands for a Scan's arguments.
func scanParts[T any](scan ir.Scanning, args []T) (carry, sliced, captures []T) {
	return args[:scan.Carried], args[scan.Carried:][:scan.Sliced], args[scan.Carried+scan.Sliced:]
}

// pullScan stores the carry of each step, and works the rest of the step out again on the way back.
func pullScan(s *step, cotangents []*ir.Node) []*ir.Node {
	scan, body := s.Scanning(), s.Bodies[0]
	initial, xs, captures := scanParts(scan, s.args)
	active, _ := spreadRound(body, scan.Carried, s.active, differentiable)
	ofCarry, ofXs, ofCaptures := scanParts(scan, active)
	_, carries := ir.NewScan(scan.Length, scan.Reverse, initial, xs, func(carry, x []*ir.Node) (next, y []*ir.Node) {
		return body.Inline(slices.Concat(carry, x, captures)...)[:scan.Carried], carry
	})

	// The way back carries the carry's cotangents, and then the sums of the captures'.
	state := only(ofCarry, orZeros(cotangents, initial))
	used := present(cotangents[scan.Carried:])
	sumsAt := len(state)
	for _, capture := range only(ofCaptures, captures) {
		state = append(state, ir.Widen(ir.Like(capture, 0)))
	}
	inputs := slices.Concat(carries, xs, only(used, cotangents[scan.Carried:]))
	own := scan.Carried + scan.Sliced
	backward := func(state, x []*ir.Node) (next, y []*ir.Node) {
		args := slices.Concat(x[:own], captures)
		given := slices.Concat(among(ofCarry, state), among(used, x[own:]))
		toCarry, toXs, toCaptures := scanParts(scan, orZeros(pullThrough(inlined(body), args, active, given), args))
		next = only(ofCarry, toCarry)
		for i, term := range only(ofCaptures, toCaptures) {
			next = append(next, sum([]*ir.Node{state[sumsAt+i], ir.Widen(term)}))
		}
		return next, only(ofXs, toXs)
	}
	last, pulledXs := ir.NewScan(scan.Length, !scan.Reverse, state, inputs, backward)
	for i, capture := range only(ofCaptures, captures) {
		last[sumsAt+i] = ir.NewCast(last[sumsAt+i], capture.DType)
	}
	return among(active, slices.Concat(last[:sumsAt], pulledXs, last[sumsAt:]))
}

func pushScan(s *step, tangents []*ir.Node) []*ir.Node {
	scan, body := s.Scanning(), s.Bodies[0]
	initial, xs, captures := scanParts(scan, s.args)
	active, wanted := spreadRound(body, scan.Carried, s.active, differentiable)
	ofCarry, ofXs, _ := scanParts(scan, active)
	_, xTangents, captureTangents := scanParts(scan, tangents)
	state := slices.Concat(initial, only(ofCarry, orZeros(tangents, initial)))
	inputs := slices.Concat(xs, only(ofXs, xTangents))
	last, ys := ir.NewScan(scan.Length, scan.Reverse, state, inputs, func(state, x []*ir.Node) (next, y []*ir.Node) {
		args := slices.Concat(state[:scan.Carried], x[:scan.Sliced], captures)
		given := slices.Concat(among(ofCarry, state[scan.Carried:]), among(ofXs, x[scan.Sliced:]), captureTangents)
		results, pushed := pushThrough(inlined(body), args, given, wanted)
		moving := len(state) - scan.Carried
		return slices.Concat(results[:scan.Carried], pushed[:moving]), pushed[moving:]
	})
	return among(wanted, slices.Concat(last[scan.Carried:], ys))
}

func batchScan(b *batching) []*ir.Node {
	scan := b.Scanning()
	batched, wanted := spreadRound(b.Bodies[0], scan.Carried, b.batched, always)
	initial, xs, captures := scanParts(scan, b.marked(batched))
	swapped := func(nodes []*ir.Node, marks []bool) []*ir.Node {
		for i, n := range nodes {
			if marks[i] {
				nodes[i] = swapWithFirst(n, 1)
			}
		}
		return nodes
	}
	xs = swapped(xs, batched[scan.Carried:])
	last, ys := ir.NewScan(scan.Length, scan.Reverse, initial, xs, func(carry, x []*ir.Node) (next, y []*ir.Node) {
		results := b.widened(b.Bodies[0], batched, wanted)(slices.Concat(carry, x, captures))
		return results[:scan.Carried], results[scan.Carried:]
	})
	return slices.Concat(last, swapped(ys, wanted[scan.Carried:]))
}
