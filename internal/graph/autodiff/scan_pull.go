package autodiff

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// pullScan stores what the way back needs of each step's carry and of its products with weights,
// and works the rest of the step out again.
func pullScan(s *step, cotangents []*ir.Node) []*ir.Node {
	scan := s.Scanning()
	initial, xs, captures := scanParts(scan, s.args)
	active, _ := spreadRound(s.Bodies[0], scan.Carried, s.active, differentiable)
	ofCarry, ofXs, ofCaptures := scanParts(scan, active)

	// The way back carries the carry's cotangents, and then the sums of the captures'.
	state := only(ofCarry, orZeros(cotangents, initial))
	sumsAt := len(state)
	for _, sum := range only(ofCaptures, orZeros(s.sums[s.FirstCapture():], captures)) {
		state = append(state, ir.Widen(sum))
	}
	used := present(cotangents[scan.Carried:])
	back := traceStepBack(s, active, used, state)
	needed := usedParams(back.Func)[len(state):][:len(back.savable)]
	saved := record(s, only(needed, back.savable))

	inputs := lists.Concat(saved, xs, only(used, cotangents[scan.Carried:]))
	backward := func(state, x []*ir.Node) (next, y []*ir.Node) {
		results := back.Inline(lists.Concat(state, among(needed, x), x[len(saved):], back.captures)...)
		return results[:len(state)], results[len(state):]
	}
	last, stacked := ir.NewScan(scan.Length, !scan.Reverse, state, inputs, backward)
	pulled := among(active, lists.Concat(last[:sumsAt], stacked[:len(only(ofXs, xs))], last[sumsAt:]))
	for _, p := range back.deferred {
		if term := p.pullWeights(s.args[p.capture], stacked[p.other], stacked[p.cotangent]); term != nil {
			pulled[p.capture] = add(pulled[p.capture], ir.Widen(term))
		}
	}
	for i := s.FirstCapture(); i < len(pulled); i++ {
		if active[i] {
			pulled[i] = ir.NewCast(pulled[i], s.args[i].DType)
		}
	}
	return pulled
}

// stepBack is one step of a Scan's way back. It takes the state, the values of savable, the slices of
// the inputs and of the outputs' cotangents, and its captures. It gives the state, the inputs' cotangents,
// and what the deferred products need.
type stepBack struct {
	*ir.Func
	savable  []*ir.Node // in the Scan's body: the carry, what is read from parts of it, and products with weights
	captures []*ir.Node
	deferred []deferredProduct
}

// deferredProduct is a product whose weights get their cotangent after the loop.
type deferredProduct struct {
	weightProduct
	other, cotangent int // among what the way back stacks
}

// traceStepBack takes which of the Scan's arguments are active, and which of its stacked outputs have a cotangent.
func traceStepBack(s *step, active, used []bool, stateLike []*ir.Node) (back stepBack) {
	scan, body := s.Scanning(), s.Bodies[0]
	ofCarry, ofXs, ofCaptures := scanParts(scan, active)
	reads := partialReads(s.Node)
	var tapped []weightProduct
	var taps []*ir.Node
	for _, p := range weightProducts(s.Node) {
		if !slices.Contains(reads, p.dot) {
			reads = append(reads, p.dot)
		}
		if active[p.capture] {
			tapped, taps = append(tapped, p), append(taps, p.tap())
		}
	}
	back.savable = lists.Concat(body.Params[:scan.Carried], reads)

	start, state := ir.Now(), ir.ParamsLike(stateLike...)
	carry, x := ir.ParamsLike(s.args[:scan.Carried]...), ir.ParamsLike(body.Params[scan.Carried:][:scan.Sliced]...)
	ofYs := ir.ParamsLike(only(used, body.Outputs[scan.Carried:])...)
	copies, others := make([]*ir.Node, len(reads)), make([]*ir.Node, len(tapped))
	forward := func(args []*ir.Node) []*ir.Node {
		taps := args[len(s.args):]
		return body.Rebuild(args[:len(s.args)], func(n *ir.Node, args []*ir.Node) *ir.Node {
			tap := slices.IndexFunc(tapped, func(p weightProduct) bool { return p.dot == n })
			if tap >= 0 {
				p := tapped[tap]
				args[p.side], others[tap] = p.weightsFrom(s.args[p.capture]), args[1-p.side] // which is no variable
			}
			copied := ir.New(n.Def, args...)
			if at := slices.Index(reads, n); at >= 0 {
				copies[at] = copied
			}
			if tap >= 0 {
				return add(copied, taps[tap])
			}
			return copied
		})
	}
	args := lists.Concat(carry, x, s.args[s.FirstCapture():], taps)
	sumsAt := len(only(ofCarry, carry))
	sums := lists.Concat(make([]*ir.Node, s.FirstCapture()), among(ofCaptures, state[sumsAt:]))
	sums = append(sums, make([]*ir.Node, len(taps))...)
	given := lists.Concat(among(ofCarry, state), among(used, ofYs))
	pulled := pullOnto(sums, forward, args, lists.Concat(active, every(len(taps))), given)
	toCarry, toXs, toCaptures := scanParts(scan, pulled[:len(s.args)])
	stacked := only(ofXs, toXs)
	stack := func(n *ir.Node) int {
		if !slices.Contains(stacked, n) {
			stacked = append(stacked, n)
		}
		return slices.Index(stacked, n)
	}
	for i, g := range pulled[len(s.args):] {
		if !isZero(g) { // or else no result depends on the product
			back.deferred = append(back.deferred, deferredProduct{tapped[i], stack(others[i]), stack(g)})
		}
	}
	results := lists.Concat(only(ofCarry, toCarry), only(ofCaptures, toCaptures), stacked)
	back.Func, back.captures = ir.Close(lists.Concat(state, carry, copies, x, ofYs), results, func(n *ir.Node) bool {
		return n.Since(start)
	})
	return back
}

// partialReads returns the nodes of a loop's body that are computed from a larger carry which it only updates.
// If the way back needs no more of that carry, they are saved in its place.
func partialReads(loop *ir.Node) (reads []*ir.Node) {
	body := loop.LoopBody()
	whole := make([]int, len(body.Nodes)) // the size of the carry that a node is as large as, and comes from
	for i := range loop.Carried() {
		if loop.UpdatedOperand(i) >= 0 {
			whole[i] = body.Params[i].Count()
		}
	}
	for _, n := range body.Nodes[len(body.Params):] {
		for _, arg := range n.Args() {
			whole[n.ID] = max(whole[n.ID], whole[arg.ID])
		}
		if old := n.Updated(); old != nil && whole[old.ID] > 0 {
			whole[n.ID] = whole[old.ID] // a tuple may also have results of a larger carry
		}
		if !n.IsTuple() && n.Count() < whole[n.ID] {
			whole[n.ID] = 0
			reads = append(reads, n)
		}
	}
	return reads
}

// record runs a Scan again, and returns the value that each of some nodes of its body had in each step.
func record(s *step, saved []*ir.Node) []*ir.Node {
	if len(saved) == 0 {
		return nil
	}
	scan, body := s.Scanning(), s.Bodies[0]
	needed := carriesBehind(body, scan.Carried, saved)
	repeatsAll := !slices.ContainsFunc(saved, func(n *ir.Node) bool { return n.DType.Bits() < 8 })
	for i := range needed {
		repeatsAll = repeatsAll && (needed[i] || s.UpdatedOperand(i) < 0)
	}
	if repeatsAll { // which lets the compiler make one loop of the two
		def := s.ScanWith(ir.NewFunc(body.Params, lists.Concat(body.Outputs[:scan.Carried], saved)))
		return ir.NewResults(def, s.args...)[scan.Carried:]
	}
	initial, xs, captures := scanParts(scan, s.args)
	part := ir.NewFunc(body.Params, lists.Concat(only(needed, body.Outputs[:scan.Carried]), saved))
	_, values := ir.NewScan(scan.Length, scan.Reverse, only(needed, initial), xs,
		func(carry, x []*ir.Node) (next, y []*ir.Node) {
			results := part.Inline(lists.Concat(among(needed, carry), x, captures)...)
			return results[:len(carry)], results[len(carry):]
		})
	return values
}

// carriesBehind returns which of a loop's carries some nodes of its body depend on, in any number of steps.
func carriesBehind(body *ir.Func, carried int, nodes []*ir.Node) []bool {
	marks := make([]bool, len(body.Nodes))
	for pending := lists.Clone(nodes); len(pending) > 0; pending = pending[1:] {
		n := pending[0]
		if marks[n.ID] {
			continue
		}
		marks[n.ID] = true
		pending = append(pending, n.Args()...)
		if n.ID < carried {
			pending = append(pending, body.Outputs[n.ID])
		}
	}
	return marks[:carried]
}

// usedParams returns which Params the outputs depend on.
func usedParams(f *ir.Func) []bool {
	used := make([]bool, len(f.Nodes))
	for _, n := range f.Nodes {
		for _, arg := range n.Args() {
			used[arg.ID] = true
		}
	}
	for _, n := range f.Outputs {
		used[n.ID] = true
	}
	return used[:len(f.Params)]
}
