package engine

import (
	"context"
	"math"

	"github.com/tenon-ml/tenon/internal/compile/plan"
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

	carried    int // the results that a loop feeds back
	carryBytes int
}

// prepareControl builds the bodies of one of p's steps, and adds the memory that they need to p's.
func (b *builder) prepareControl(
	ctx context.Context, p *cpuProgram, at int, known *native.Constants,
) (run.Step, error) {
	call := p.plan.Steps[at].Call
	c := &control{Call: call, operands: call.Args}
	step, firstFixed := c.while, call.Def.FirstCapture()
	switch call.Def.Op {
	case ir.Cond:
		step, c.operands, firstFixed = c.cond, call.Args[1:], len(call.Args)
	case ir.Scan:
		step, c.carried = c.scan, call.Def.Scanning().Carried
	default:
		c.carried = len(c.Results)
	}
	for _, result := range call.Def.Results[:c.carried] {
		c.carryBytes += memory.Align(result.Bytes())
	}
	constants := make([]*memory.Buffer, len(c.operands))
	for i := call.Def.FirstCapture(); i < len(constants); i++ {
		constants[i] = known.Buffers[c.operands[i].Buffer]
	}
	bytes := c.carryBytes
	for _, f := range call.Def.Bodies {
		built, err := b.newBody(ctx, f, firstFixed, constants)
		if err != nil {
			return nil, err
		}
		c.bodies = append(c.bodies, built)
		bytes += built.plan.ArenaBytes + built.bodyBytes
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

// carryIn divides memory among the values that a loop carries.
func (c *control) carryIn(spare []byte) [][]byte {
	parts := make([][]byte, c.carried)
	for i, result := range c.Def.Results[:c.carried] {
		parts[i], spare = spare[:result.Bytes()], spare[memory.Align(result.Bytes()):]
	}
	return parts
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
	return branch.call(f, buffersOf(f, c.operands), buffersOf(f, c.Results))
}

// loop calls the last body for as long as next, which may set the inputs and results that are
// not carried, returns true. The carry goes back and forth between the results and spare memory.
func (c *control) loop(f *run.Frame, next func(iteration int, inputs, results [][]byte) (bool, error)) error {
	spare, err := memory.Arena(c.carryBytes)
	if err != nil {
		return err
	}
	defer memory.RecycleArena(spare)
	step, err := c.bodies[len(c.bodies)-1].activate()
	if err != nil {
		return err
	}
	defer step.close()
	inputs, results := buffersOf(f, c.operands), make([][]byte, len(c.Results))
	carries := [2][][]byte{buffersOf(f, c.Results[:c.carried]), c.carryIn(spare)}
	for iteration := 0; ; iteration++ {
		goesOn, err := next(iteration, inputs, results)
		if err != nil {
			return err
		}
		if !goesOn {
			break
		}
		copy(results, carries[iteration%2])
		if err := step.call(f, inputs, results); err != nil {
			return err
		}
		copy(inputs, carries[iteration%2])
	}
	for i, last := range carries[0] {
		copy(last, inputs[i])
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
	return c.loop(f, func(_ int, inputs, _ [][]byte) (bool, error) {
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
	return c.loop(f, func(index int, inputs, results [][]byte) (bool, error) {
		if index == s.Length {
			return false, nil
		}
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
