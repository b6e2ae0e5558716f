package engine

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// A buffer whose values are in a file has no Bytes. Each way into a program brings in as much as it needs.

// A reading is Load, Peek or Use of a memory.Buffer, which differ in how long the values stay in memory.
type reading func(*memory.Buffer, context.Context) (*memory.Buffer, error)

// exchange replaces a held buffer, if it is in a file, by its values.
func (read reading) exchange(ctx context.Context, held **memory.Buffer) error {
	if *held == nil || !(*held).InFile() {
		return nil
	}
	values, err := read(*held, ctx)
	if err != nil {
		return err
	}
	(*held).Release()
	*held = values
	return nil
}

// acquireBytes is acquire for a caller that needs the values in memory.
func acquireBytes(ctx context.Context, roots []*ir.Node, buffers []*memory.Buffer, read reading, o Options) error {
	err := acquire(ctx, roots, buffers, o)
	for i := 0; i < len(buffers) && err == nil; i++ {
		err = read.exchange(ctx, &buffers[i])
	}
	return err
}

// readInputs brings a lazy evaluation's inputs into memory. Without keep it computes a constant, and does so once.
func readInputs(ctx context.Context, s *ir.Snapshot, keep bool) error {
	read := reading((*memory.Buffer).Peek)
	if keep {
		read = (*memory.Buffer).Use
	}
	for i := range s.Entries {
		if err := read.exchange(ctx, &s.Entries[i].Buffer); err != nil {
			return err
		}
	}
	return nil
}

// readConstants sets p.constantBytes, once the steps are prepared. Of a constant in a file, only what they read
// comes into memory: nothing of a weight that has been packed, and of a table each row when it is first looked up.
func (p *cpuProgram) readConstants(ctx context.Context, firstConstant int) error {
	p.constantBytes = make([][]byte, len(p.constants))
	for i, constant := range p.constants {
		if constant != nil {
			p.constantBytes[i] = constant.Bytes
		}
	}
	if !slices.ContainsFunc(p.constants, isInFile) {
		return nil
	}
	whole, lookups := p.plan.Reads()
	inFile := make([]*memory.Buffer, len(p.plan.Buffers))
	for i, b := range p.plan.Buffers {
		number := b.Index - firstConstant
		if b.Role != plan.Input || number < 0 || !isInFile(p.constants[number]) {
			continue
		}
		if !whole[i] {
			inFile[i] = p.constants[number]
			continue
		}
		values, err := p.constants[number].Load(ctx)
		if err != nil {
			return err
		}
		p.constantBytes[number] = values.Bytes
		values.Release() // the constant holds them
	}
	for i := range lookups {
		for _, lookup := range lookups[i] {
			table := inFile[lookup.Buffer]
			if table == nil {
				continue
			}
			bytes, err := table.Sparse()
			if err != nil {
				return err
			}
			p.constantBytes[p.plan.Buffers[lookup.Buffer].Index-firstConstant] = bytes
			p.steps[i] = fetchingRows(lookup, table, p.steps[i])
		}
	}
	return nil
}

func isInFile(b *memory.Buffer) bool { return b != nil && b.InFile() }

func fetchingRows(lookup plan.Lookup, table *memory.Buffer, step run.Step) run.Step {
	fetch := table.Fetch
	return func(f *run.Frame) error {
		if err := lookup.EachRow(f.Buffers, fetch); err != nil {
			return err
		}
		return step(f)
	}
}
