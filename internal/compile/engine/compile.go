package engine

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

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
	packedOnly lru.Weak[digest, memory.Buffer] // see deriver.supply
	placed     lru.Weak[placedConstant, memory.Buffer]
	packs      native.Packs
	making     lru.Locks // keeps programs that are compiled together from each making the same ones

	used  lru.Weak[uint64, memory.Buffer] // by ID; see noteUse
	added int                             // bytes, by the program that is being made

	entries int // in the last trace, which the next will resemble
}

type digest [sha256.Size]byte

// ErrForeignParam means that a function captured the input of another that is being traced.
var ErrForeignParam = fault.New(fault.ErrTraced, "the function uses an input of another trace")

// Compile prepares the function from params to outputs. All else that it needs is constant.
func Compile(ctx context.Context, params, outputs []*ir.Node, shared *Constants, o Options) (*Program, error) {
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
	var program *Program
	if f.place.Remote() {
		program, err = f.buildRemote(ctx, shared, o)
	} else {
		program, err = build(ctx, f.graph, len(params), f.constants, shared, o)
	}
	if err != nil {
		return nil, err
	}
	program.addedBytes = shared.added + shared.packs.Bytes() - packedBefore
	return program, nil
}

// function is a traced function as a graph, whose last Params are its constants.
type function struct {
	graph           *ir.Graph
	params, outputs []*ir.Node // as they were traced
	captured        []*ir.Node // the node that each constant is the value of
	constants       []*memory.Buffer
	place           device.ID
}

func closeOver(ctx context.Context, params, outputs []*ir.Node, shared *Constants, o Options) (*function, error) {
	s, err := captureInlined(outputs, shared.entries+shared.entries/8)
	if err != nil {
		return nil, err
	}
	shared.entries = len(s.Entries)
	defer s.Close()
	c := compiler{Snapshot: s, shared: shared, roles: classify(s), digests: map[int]digest{}}
	f := &function{params: params, outputs: outputs}
	if f.place, err = c.place(o.Device, params); err != nil {
		return nil, err
	}
	o.Device = device.Anywhere // constants are folded where they lie
	values, err := c.fold(ctx, o)
	if err != nil {
		return nil, err
	}

	g, copies := &ir.Graph{Nodes: make([]*ir.Node, 0, len(s.Entries)), Disposable: true}, make([]*ir.Node, len(s.Entries))
	for i := range s.Entries {
		entry := &s.Entries[i]
		switch def, literal := entry.Def, asLiteral(&entry.Def, values[i]); {
		case c.roles[i] == unused:
			continue
		case literal != nil:
			copies[i] = literal
		case values[i] != nil:
			copies[i] = ir.NewParam(def.DType, def.Dims, len(params)+len(f.constants))
			f.captured, f.constants = append(f.captured, entry.Node), append(f.constants, values[i])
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

// role is what becomes of an entry of a traced function.
type role uint8

const (
	unused role = iota // only folded entries need it
	computed
	folded
)

// mostFolded is the size past which a constant is not worth storing, unless its sources are as large or it is a weight.
const mostFolded = 16 << 20

// classify folds the latest entries that depend on no input. Views, widening casts
// and quantised values stay, since they cost nothing and storing them would double the weights.
func classify(s *ir.Snapshot) []role {
	largestSource := make([]int, len(s.Entries))
	for i := range s.Entries {
		if s.Entries[i].Buffer != nil {
			largestSource[i] = s.Entries[i].Bytes()
		}
		for _, input := range s.Entries[i].Inputs {
			largestSource[i] = max(largestSource[i], largestSource[input])
		}
	}
	roles, isWeight := make([]role, len(s.Entries)), make([]bool, len(s.Entries))
	for _, position := range s.Outputs {
		roles[position] = computed
	}
	for i, entry := range slices.Backward(s.Entries) {
		if roles[i] == unused || len(entry.Inputs) == 0 {
			continue
		}
		free := entry.Op.Class() == ir.View && entry.Op != ir.Gather || entry.Op == ir.Dequantize ||
			entry.Op == ir.Cast && s.Entries[entry.Inputs[0]].DType.WidensTo(entry.DType)
		worthStoring := isWeight[i] || entry.Op == ir.Transfer || entry.Bytes() <= max(mostFolded, 4*largestSource[i])
		if !entry.Traced() && !entry.IsTuple() && !free && worthStoring {
			roles[i] = folded
			continue
		}
		for _, input := range entry.Inputs {
			roles[input] = computed
			isWeight[input] = isWeight[input] || entry.Op == ir.Dot || entry.Op == ir.Conv || free && isWeight[i]
		}
	}
	return roles
}

type compiler struct {
	*ir.Snapshot
	shared  *Constants
	roles   []role
	digests map[int]digest
}

// fold returns the value of each entry that is a constant of the program. The program
// never releases them, so their memory is not reused for as long as it lives.
func (c *compiler) fold(ctx context.Context, o Options) ([]*memory.Buffer, error) {
	values := make([]*memory.Buffer, len(c.Entries))
	var missing []int
	var roots []*ir.Node
	c.digestFolded()
	for i := range c.Entries {
		switch entry := &c.Entries[i]; {
		case c.roles[i] == computed && entry.Buffer != nil:
			entry.Buffer.Retain()
			values[i] = entry.Buffer
		case c.roles[i] == folded:
			if values[i] = c.shared.folded.Get(c.digests[i]); values[i] == nil {
				missing, roots = append(missing, i), append(roots, entry.Node)
			}
		}
	}
	if len(missing) == 0 {
		return values, nil
	}
	buffers, err := evaluate(ctx, roots, false, o)
	for i, buffer := range buffers {
		values[missing[i]] = buffer
		c.shared.folded.Add(c.digests[missing[i]], buffer)
	}
	return values, err
}

// digestFolded names each folded entry by how it is computed, because every trace builds it afresh.
func (c *compiler) digestFolded() {
	needed := make([]bool, len(c.Entries))
	for i, entry := range slices.Backward(c.Entries) {
		if needed[i] = needed[i] || c.roles[i] == folded; needed[i] {
			for _, input := range entry.Inputs {
				needed[input] = true
			}
		}
	}
	var key []byte
	for i, entry := range c.Entries {
		if !needed[i] {
			continue
		}
		if key = entry.AppendKey(key[:0]); entry.Buffer != nil {
			key = binary.AppendUvarint(append(key, byte(ir.Data)), entry.Buffer.ID())
		}
		for _, input := range entry.Inputs {
			of := c.digests[input]
			key = append(key, of[:]...)
		}
		c.digests[i] = sha256.Sum256(key)
	}
}
