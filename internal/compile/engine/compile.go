package engine

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lru"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Constants is what the programs of one function share: folded values and packed
// weights. Each lasts as long as some program uses it.
type Constants struct {
	folded     lru.Weak[digest, memory.Buffer]
	packedOnly lru.Weak[digest, memory.Buffer] // see supplyDerived
	packs      native.Packs
	making     lru.Locks // keeps programs that are compiled together from each making the same ones

	used  lru.Weak[uint64, memory.Buffer] // by ID; see noteUse
	added int                             // bytes, by the program that is being made

	entries int // in the last trace, which the next will resemble
}

type digest = ir.Digest

// ErrForeignParam means that a function captured the input of another that is being traced.
var ErrForeignParam = fault.New(fault.ErrTraced, "the function uses an input of another trace")

// Compile prepares the function from params to outputs. All else that it needs is constant.
func Compile(ctx context.Context, params, outputs []*ir.Node, shared *Constants, o Options) (Program, error) {
	unlock, err := shared.making.Lock(ctx, "")
	if err != nil {
		return nil, err
	}
	defer unlock()
	f, err := closeOver(ctx, params, outputs, shared, o)
	if err != nil {
		return nil, err
	}
	shared.added = 0
	shared.noteUse(f.constants)
	packedBefore := shared.packs.Bytes()
	if f.place.Remote() {
		program, err := f.buildRemote(ctx, o)
		if err != nil {
			return nil, err
		}
		program.addedBytes = shared.added
		return program, nil
	}
	b := builder{firstConstant: len(params), constants: f.constants, shared: shared, options: o}
	program, err := b.build(ctx, f.graph)
	if err != nil {
		return nil, err
	}
	packed := shared.packs.Bytes() - packedBefore
	if packed >= manyPackedBytes {
		memory.ShedIdle()
	}
	program.addedBytes = shared.added + packed
	return program, nil
}

// manyPackedBytes marks a model's first compilation, which leaves the pools with blocks that only packing needed.
const manyPackedBytes = 16 << 20

// function is a traced function as a graph, whose last Params are its constants.
type function struct {
	graph           *ir.Graph
	params, outputs []*ir.Node // as they were traced
	captured        []*ir.Node // the node that each constant is the value of
	constants       []*memory.Buffer
	place           device.ID
	precision       dtype.DType
}

func closeOver(ctx context.Context, params, outputs []*ir.Node, shared *Constants, o Options) (*function, error) {
	s, err := captureInlined(outputs, shared.entries+shared.entries/8)
	if err != nil {
		return nil, err
	}
	shared.entries = len(s.Entries)
	defer s.Close()
	c := folder{Snapshot: s, shared: shared, roles: classify(s), digests: map[int]digest{}}
	f := &function{params: params, outputs: outputs, precision: o.Precision}
	if f.place, err = c.place(o.Device, params); err != nil {
		return nil, err
	}
	o.Device = device.Anywhere // constants are folded where they lie
	values, err := c.fold(ctx, o)
	if err != nil {
		return nil, err
	}

	g := &ir.Graph{Nodes: make([]*ir.Node, 0, len(s.Entries)), Disposable: true}
	copies := make([]*ir.Node, len(s.Entries))
	for i := range s.Entries {
		entry := &s.Entries[i]
		switch def, literal := entry.Def, asLiteral(&entry.Def, values[i]); {
		case def.Varying != nil:
			return nil, ErrForeignParam
		case c.roles[i] == unused:
			continue
		case literal != nil:
			copies[i] = literal
		case values[i] != nil:
			copies[i] = ir.NewParam(def.DType, def.Dims, len(params)+len(f.constants))
			f.captured = append(f.captured, entry.Node)
			f.constants = append(f.constants, values[i])
		case def.Op == ir.Param && (def.ParamIndex() >= len(params) || params[def.ParamIndex()] != entry.Node):
			return nil, ErrForeignParam
		case def.Op == ir.Scalar:
			copies[i] = ir.NewConst(def.DType, def.Dims, def.Value)
		default:
			copies[i] = ir.New(def, ir.Pick(copies, entry.Inputs)...)
		}
		g.Add(copies[i]).Source = entry.Source
	}
	f.graph, g.Outputs = g, ir.Pick(copies, s.Outputs)
	return f, nil
}

// captureInlined writes the bodies of calls out, so that the constants in them are folded too.
func captureInlined(outputs []*ir.Node, expected int) (*ir.Snapshot, error) {
	s, err := ir.CaptureAbout(outputs, expected)
	if err != nil || !slices.ContainsFunc(s.Entries, func(entry ir.Entry) bool { return entry.Op.IsCall() }) {
		return s, err
	}
	defer s.Close()
	return ir.CaptureAbout(ir.InlineCalls(outputs), expected)
}
