package engine

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/selection"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// control is the step for a Cond, a While or a Scan.
type control struct {
	*plan.Call
	operands []plan.Operand // those that the bodies take
	bodies   []*body

	heirs      map[int]int // by operand: the result that starts as that operand, in the same buffer
	spared     []int       // the results that some body needs a second place for
	spareBytes int

	generated native.Recurrence // nil unless one kernel runs the loop
}

// prepareControl builds the bodies of one of p's steps, and adds the memory that they need to p's.
func (b *builder) prepareControl(
	ctx context.Context, p *cpuProgram, at int, known *native.Constants,
) (run.Step, error) {
	call := p.plan.Steps[at].Call
	c := &control{Call: call, operands: call.Args, heirs: map[int]int{}}
	step, firstFixed := c.while, call.Def.FirstCapture()
	switch call.Def.Op {
	case ir.Cond:
		step, c.operands, firstFixed = c.cond, call.Args[1:], len(call.Args)
	case ir.Scan:
		step = c.scan
	}
	for i := range c.operands {
		if result := call.ResultOver(len(call.Args) - len(c.operands) + i); result >= 0 {
			c.heirs[i] = result
		}
	}
	constants := make([]*memory.Buffer, len(c.operands))
	for i := call.Def.FirstCapture(); i < len(constants); i++ {
		constants[i] = known.Buffers[c.operands[i].Buffer]
	}
	bytes := 0
	for i, f := range call.Def.Bodies {
		heirs := c.heirs
		if call.Def.Op == ir.While && i == 0 {
			heirs = nil // the test only reads
		}
		built, err := b.newBody(ctx, f, firstFixed, constants, heirs)
		if err != nil {
			return nil, err
		}
		c.bodies = append(c.bodies, built)
		bytes += built.plan.ArenaBytes + built.bodyBytes
	}
	if err := c.generate(p.backend, constants); err != nil {
		return nil, err
	}
	if c.generated != nil {
		c.bodies[0].generated = true
	}
	c.findSpared()
	bytes += c.spareBytes
	if p.plan.Steps[at].Twin {
		bytes *= 2
	}
	if p.bodies == nil {
		p.bodies = map[int][]*body{}
	}
	p.bodies[at] = c.bodies
	if bytes > p.bodyBytes {
		p.bytes, p.bodyBytes = min(p.bytes+bytes-p.bodyBytes, math.MaxInt/2), bytes
	}
	return step, memory.Check(p.bytes, b.options.MemoryLimit)
}

// buffersOf returns the memory of operands that are whole buffers.
func buffersOf(f *run.Frame, operands []plan.Operand) [][]byte {
	buffers := make([][]byte, len(operands))
	for i := range buffers {
		buffers[i] = f.Buffers[operands[i].Buffer]
	}
	return buffers
}

// generate gives a small loop a kernel of its own. Its bodies still run the iteration that fails, and name the cause.
func (c *control) generate(backend Backend, constants []*memory.Buffer) (err error) {
	generator, ok := backend.(*native.Backend)
	if !ok || c.Def.Op == ir.Cond || slices.ContainsFunc(constants, isInFile) {
		return nil
	}
	if r := selection.Recurrence(c.Call, backend.Machine()); r != nil {
		c.generated, err = generator.PrepareRecurrence(r)
	}
	return err
}

// runGenerated runs up to length iterations in the loop's kernel. It leaves the carry in the
// results, has inputs point there, and returns how many iterations are done.
func (c *control) runGenerated(f *run.Frame, inputs [][]byte, length int) (done int, err error) {
	results := buffersOf(f, c.Results)
	for i, result := range results[:c.Def.Carried()] {
		copyUnlessSame(result, inputs[i])
		inputs[i] = result
	}
	return c.generated(f, inputs, results[c.Def.Carried():], length)
}

func copyUnlessSame(to, from []byte) {
	if memory.Address(to) != memory.Address(from) {
		copy(to, from)
	}
}

// findSpared lists the results that cannot be written where they belong, because the body still reads that memory.
func (c *control) findSpared() {
	for result, t := range c.Def.Results {
		var spared bool
		if c.Def.Op == ir.Cond {
			overOperand := slices.Contains(slices.Collect(maps.Values(c.heirs)), result)
			spared = overOperand && (!c.bodies[0].inPlace[result] || !c.bodies[1].inPlace[result])
		} else {
			spared = result < c.Def.Carried() && !c.bodies[len(c.bodies)-1].inPlace[result]
		}
		if spared {
			c.spared = append(c.spared, result)
			c.spareBytes += memory.Align(t.Bytes())
		}
	}
}

// withSpares returns the memory of the results, with a part of spare in place of each that is spared.
func (c *control) withSpares(f *run.Frame, spare []byte) [][]byte {
	results := buffersOf(f, c.Results)
	for _, i := range c.spared {
		bytes := c.Def.Results[i].Bytes()
		results[i], spare = spare[:bytes], spare[memory.Align(bytes):]
	}
	return results
}

func (c *control) cond(f *run.Frame) error {
	taken := c.bodies[0]
	if f.Buffers[c.Args[0].Buffer][0] == 0 {
		taken = c.bodies[1]
	}
	branch, err := taken.activate()
	if err != nil {
		return err
	}
	defer branch.close()
	var spare []byte
	if len(c.spared) > 0 {
		if spare, err = memory.Arena(c.spareBytes); err != nil {
			return err
		}
		defer memory.RecycleArena(spare)
	}
	results := c.withSpares(f, spare)
	if err := branch.call(f, buffersOf(f, c.operands), results); err != nil {
		return err
	}
	for _, i := range c.spared {
		if !branch.inPlace[i] {
			copy(f.Buffers[c.Results[i].Buffer], results[i])
		}
	}
	return nil
}

// loop calls the last body for as long as next, which may set the inputs and results that are not carried,
// returns true. It has the loop's kernel, if there is one, do what it can of length iterations first.
// A carry that the body does not update in place goes back and forth between its result and spare memory.
func (c *control) loop(
	f *run.Frame, length int, next func(iteration int, inputs, results [][]byte) (bool, error),
) (err error) {
	inputs, done := buffersOf(f, c.operands), 0
	if c.generated != nil {
		done, err = c.runGenerated(f, inputs, length)
		if err != nil || c.Def.Op == ir.Scan && done == length {
			return err
		}
	}
	spare, err := memory.Arena(c.spareBytes)
	if err != nil {
		return err
	}
	defer memory.RecycleArena(spare)
	step, err := c.bodies[len(c.bodies)-1].activate()
	if err != nil {
		return err
	}
	defer step.close()
	results, others := c.withSpares(f, spare), buffersOf(f, c.Results)
	for iteration := done; ; iteration++ {
		goesOn, err := next(iteration, inputs, results)
		if err != nil {
			return err
		}
		if !goesOn {
			break
		}
		if err := step.call(f, inputs, results); err != nil {
			return err
		}
		for _, i := range c.spared {
			inputs[i] = results[i]
			results[i], others[i] = others[i], results[i]
		}
	}
	for _, i := range c.spared {
		copyUnlessSame(f.Buffers[c.Results[i].Buffer], inputs[i])
	}
	return nil
}

// while needs no check of its own for cancellation: the test has a step, and every step checks.
func (c *control) while(f *run.Frame) error {
	test, err := c.bodies[0].activate()
	if err != nil {
		return err
	}
	defer test.close()
	answer, err := memory.Allocate(1)
	if err != nil {
		return err
	}
	answers := [][]byte{answer}
	return c.loop(f, math.MaxInt, func(_ int, inputs, _ [][]byte) (bool, error) {
		err := test.call(f, inputs, answers)
		return answer[0] != 0, err
	})
}

func (c *control) scan(f *run.Frame) error {
	s := c.Def.Scanning()
	xs, ys := buffersOf(f, c.operands[s.Carried:][:s.Sliced]), buffersOf(f, c.Results[s.Carried:])
	sliceBytes := make([]int, len(xs))
	for i := range xs {
		sliceBytes[i] = c.Def.Bodies[0].Params[s.Carried+i].Bytes()
	}
	return c.loop(f, s.Length, func(index int, inputs, results [][]byte) (bool, error) {
		if index == s.Length {
			return false, nil
		}
		f.Poll() // a body that changes nothing has no step to check
		if s.Reverse {
			index = s.Length - 1 - index
		}
		for i, size := range sliceBytes {
			inputs[s.Carried+i] = xs[i][index*size:][:size]
		}
		for i, y := range ys {
			size := len(y) / s.Length
			results[s.Carried+i] = y[index*size:][:size]
		}
		return true, nil
	})
}
