package engine

import (
	"context"
	"runtime"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// transferAll gives its value to each node of s that takes one from another place, and closes s.
// Those that do not depend on each other go together, so that their sources share work.
func transferAll(ctx context.Context, s *ir.Snapshot, o Options) error {
	var targets, sources [][]*ir.Node

	waves := make([]int, len(s.Entries))
	for i, entry := range s.Entries {
		for _, input := range entry.Inputs {
			waves[i] = max(waves[i], waves[input])
		}
		if len(entry.Inputs) == 0 {
			continue
		}
		source := &s.Entries[entry.Inputs[0]]

		if entry.Op == ir.Transfer && (source.Place() != entry.Place() || !entry.Place().Remote()) {
			if waves[i] == len(targets) {
				targets, sources = append(targets, nil), append(sources, nil)
			}
			targets[waves[i]] = append(targets[waves[i]], entry.Node)
			sources[waves[i]] = append(sources[waves[i]], source.Node)
			waves[i]++
		}
	}
	s.Close()

	for wave := range targets {
		if err := transfer(ctx, sources[wave], targets[wave], o); err != nil {
			return err
		}
	}
	return nil
}

func transfer(ctx context.Context, sources, targets []*ir.Node, o Options) error {
	values, err := Values(ctx, sources, o)
	if err != nil {
		return err
	}
	defer memory.ReleaseAll(values)
	for i, target := range targets {
		if err := ctx.Err(); err != nil {
			return err
		}
		buffer, err := moved(values[i], target.Layout())
		if err != nil {
			return fault.Blame(err, target.Source)
		}
		target.Cell().Store(buffer)
	}
	return nil
}

// moved returns b's values in another layout, with a hold for the caller. They go by way of the CPU.
func moved(b *memory.Buffer, to device.Layout) (*memory.Buffer, error) {
	if b.InFile() {
		values, err := b.Peek(context.Background())
		if err != nil {
			return nil, err
		}
		defer values.Release()
		b = values
	}
	if b.Remote == nil && !to.Place.Remote() || b.Remote != nil && b.Remote.Equal(to) {
		b.Retain()
		return b, nil
	}
	if b.Remote == nil {
		array, err := device.Upload(to, b.Bytes)
		runtime.KeepAlive(b)
		if err != nil {
			return nil, err
		}
		return memory.OnDevice(array), nil
	}
	host, err := memory.New(to.DType.Bytes(ir.Product(to.Dims)))
	if err != nil {
		return nil, err
	}
	defer host.Release()
	defer runtime.KeepAlive(b)
	if err := b.Remote.Download(host.Bytes); err != nil {
		return nil, err
	}
	return moved(host, to)
}

// exchanged is moved in return for the caller's hold on b. After a failure it returns b.
func exchanged(b *memory.Buffer, to device.Layout) (*memory.Buffer, error) {
	other, err := moved(b, to)
	if err != nil {
		return b, err
	}
	b.Release()
	return other, nil
}
