package autodiff

import (
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// scanParts splits what stands for a Scan's arguments.
func scanParts[T any](scan ir.Scanning, args []T) (carry, sliced, captures []T) {
	return args[:scan.Carried], args[scan.Carried:][:scan.Sliced], args[scan.Carried+scan.Sliced:]
}

func pushScan(s *step, tangents []*ir.Node) []*ir.Node {
	scan, body := s.Scanning(), s.Bodies[0]
	initial, xs, captures := scanParts(scan, s.args)
	active, wanted := spreadRound(body, scan.Carried, s.active, differentiable)
	ofCarry, ofXs, _ := scanParts(scan, active)
	_, xTangents, captureTangents := scanParts(scan, tangents)
	state := lists.Concat(initial, only(ofCarry, orZeros(tangents, initial)))
	inputs := lists.Concat(xs, only(ofXs, xTangents))
	last, ys := ir.NewScan(scan.Length, scan.Reverse, state, inputs, func(state, x []*ir.Node) (next, y []*ir.Node) {
		args := lists.Concat(state[:scan.Carried], x[:scan.Sliced], captures)
		given := lists.Concat(among(ofCarry, state[scan.Carried:]), among(ofXs, x[scan.Sliced:]), captureTangents)
		results, pushed := pushThrough(inlined(body), args, given, wanted)
		moving := len(state) - scan.Carried
		return lists.Concat(results[:scan.Carried], pushed[:moving]), pushed[moving:]
	})
	return among(wanted, lists.Concat(last[scan.Carried:], ys))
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
		results := b.widened(b.Bodies[0], batched, wanted)(lists.Concat(carry, x, captures))
		return results[:scan.Carried], results[scan.Carried:]
	})
	return lists.Concat(last, swapped(ys, wanted[scan.Carried:]))
}
