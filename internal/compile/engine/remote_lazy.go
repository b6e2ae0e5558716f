package engine

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/stablehlo"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// remotePlace returns a device that the snapshot uses, or else Anywhere.
func remotePlace(s *ir.Snapshot) device.ID {
	for i := range s.Entries {
		if place := s.Entries[i].Place(); place.Remote() {
			return place
		}
	}
	return device.Anywhere
}

// evaluateAcross is evaluate where a device takes part. It closes s, which is the snapshot of roots.
func evaluateAcross(
	ctx context.Context, s *ir.Snapshot, roots []*ir.Node, keep bool, o Options,
) (_ []*memory.Buffer, err error) {
	chosen := o.Device
	o.Device = device.Anywhere
	if err := transferAll(ctx, s, o); err != nil {
		return nil, err
	}
	buffers := make([]*memory.Buffer, len(roots))
	defer func() {
		if err != nil {
			memory.ReleaseAll(buffers)
		}
	}()
	pending := map[device.ID][]int{}
	for i, n := range roots {
		if buffers[i], err = ready(n); err != nil {
			return nil, err
		}
		if place := max(n.Place(), device.Host); buffers[i] == nil {
			pending[place] = append(pending[place], i)
		}
	}
	for place, positions := range pending {
		var computed []*memory.Buffer
		switch group := ir.Pick(roots, positions); {
		case place.Remote() && chosen != device.Anywhere && chosen != place:
			err = fault.New(fault.ErrValue, "a tensor is on %v, but the work is to run on %v; use To", place, chosen)
		case place.Remote() || chosen.Remote():
			computed, err = evaluateOn(ctx, max(place, chosen), group, keep, o)
		default:
			computed, err = evaluate(ctx, group, keep, o)
		}
		if err != nil {
			return nil, err
		}
		for i, position := range positions {
			buffers[position] = computed[i]
		}
	}
	return buffers, nil
}

// evaluateOn computes roots on a device, which holds all that they need but what lies on the CPU.
func evaluateOn(
	ctx context.Context, place device.ID, roots []*ir.Node, keep bool, o Options,
) ([]*memory.Buffer, error) {
	s, err := ir.Capture(roots)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if keep {
		s.Outputs = append(s.Outputs, slices.DeleteFunc(repeatedWork(s), func(position int) bool {
			return s.Entries[position].Place() != place
		})...)
	}
	program, err := lazyRemoteProgram(ctx, s, place, o)
	if err != nil {
		return nil, err
	}
	var inputs []*memory.Buffer
	for _, entry := range s.Entries {
		if entry.Buffer != nil {
			entry.Buffer.Retain()
			inputs = append(inputs, entry.Buffer)
		} else if entry.IsArgument() {
			stored := entry.Value.Stored(entry.DType)
			inputs = append(inputs, memory.Borrow(stored[:entry.DType.Size()], nil))
		}
	}
	results, err := program.run(ctx, inputs, nil)
	if err != nil {
		return nil, ownSource(s, err)
	}
	if keep {
		remember(s, results, len(roots))
	}
	return lists.Clone(results[:len(roots)]), nil
}

func lazyRemoteProgram(ctx context.Context, s *ir.Snapshot, place device.ID, o Options) (*remoteProgram, error) {
	m := &stablehlo.Module{Place: place, Precision: o.Precision}
	key := binary.AppendUvarint(s.AppendKey([]byte{0}), uint64(place)) // a key of the CPU's does not begin with 0
	key = append(key, byte(o.Precision))
	for _, entry := range s.Entries {
		if !entry.IsArgument() {
			continue
		}
		layout := device.Layout{DType: entry.DType, Place: place}
		if entry.Buffer != nil {
			layout = layoutOn(place, entry.Node, entry.Buffer)
		}
		m.Inputs = append(m.Inputs, stablehlo.Input{Layout: layout})
		key = binary.AppendUvarint(key, uint64(layout.Split))
	}
	var results []device.Layout
	for _, entry := range ir.Pick(s.Entries, s.Outputs) {
		results = append(results, entry.Layout())
		m.Results = append(m.Results, layoutOn(place, entry.Node, nil))
		key = ir.AppendInts(key, []int{int(entry.Place()), int(entry.Split())})
	}
	if program, ok := lazyPlans.Get(key); ok {
		return program.(*remoteProgram), nil
	}
	ctx, done := Compiling(ctx)
	defer done()
	m.Graph = lazyGraph(s)
	for _, n := range m.Graph.Nodes {
		// The name and the line are for the module's text. A failure finds its own caller by the ordinal.
		if own := sourceAt(s, n.Source.Ordinal); own != nil {
			n.Source = &fault.Source{Op: own.Op, Line: own.Line, Ordinal: n.Source.Ordinal}
		}
	}
	program, err := buildRemote(ctx, m, results)
	if err == nil {
		lazyPlans.Add(key, program, max(program.Footprint(), leastPlanBytes))
	}
	return program, err
}

// layoutOn returns how n's value lies on a device, or is to. Its buffer may be nil.
func layoutOn(place device.ID, n *ir.Node, buffer *memory.Buffer) device.Layout {
	layout := device.Layout{DType: n.DType, Dims: n.Dims, Place: place}
	if buffer != nil && buffer.Remote != nil {
		layout.Split = buffer.Remote.Split
	} else if n.Place() == place {
		layout.Split = n.Split()
	}
	return layout
}
