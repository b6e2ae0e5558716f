package engine

import (
	"context"
	"io"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/stablehlo"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// CommonPlace returns the one device among the places of nodes and chosen, or else chosen.
// It is where a compiled function runs, which copies in whatever lies on the CPU.
func CommonPlace(chosen device.ID, nodes ...*ir.Node) (device.ID, error) {
	for _, n := range nodes {
		if place := n.Place(); place.Remote() && chosen == device.Anywhere {
			chosen = place
		} else if place.Remote() && place != chosen {
			return chosen, fault.New(fault.ErrValue,
				"a compiled function runs on one device, but this one needs %v and %v; use To", chosen, place)
		}
	}
	return chosen, nil
}

func (c *folder) place(chosen device.ID, params []*ir.Node) (device.ID, error) {
	place, err := CommonPlace(chosen, params...)
	for i := 0; i < len(c.Entries) && err == nil; i++ {
		if c.roles[i] != unused {
			place, err = CommonPlace(place, c.Entries[i].Node)
		}
	}
	return place, err
}

// module returns the function with only its arguments as inputs.
func (f *function) module() *stablehlo.Module {
	m := &stablehlo.Module{Graph: f.graph, Place: f.place, Precision: f.precision}
	for _, param := range f.params {
		m.Inputs = append(m.Inputs, stablehlo.Input{Layout: layoutOn(f.place, param, nil), Donated: param.Writable()})
	}
	for _, output := range f.outputs {
		m.Results = append(m.Results, layoutOn(f.place, output, nil))
	}
	return m
}

// buildRemote passes the constants as arguments, so that they stay on the device and out of the module.
func (f *function) buildRemote(ctx context.Context, o Options) (*remoteProgram, error) {
	m := f.module()
	for i, constant := range f.constants {
		m.Inputs = append(m.Inputs, stablehlo.Input{Layout: layoutOn(f.place, f.captured[i], constant)})
	}
	results := lists.Clone(m.Results)
	for i, output := range f.outputs {
		if output.Place() == device.Host && o.Device == device.Anywhere {
			results[i].Place = device.Host
		}
	}
	program, err := buildRemote(ctx, m, results)
	if err == nil {
		program.constants = f.constants
	}
	return program, err
}

// Export writes the function that Compile would prepare as StableHLO, with the values of its constants.
func Export(ctx context.Context, w io.Writer, params, outputs []*ir.Node, o Options) error {
	f, err := closeOver(ctx, params, outputs, &Constants{}, o)
	if err != nil {
		return err
	}
	m := f.module()
	for i, constant := range f.constants {
		layout := layoutOn(device.Host, f.captured[i], nil)
		if f.constants[i], err = exchanged(constant, layout); err != nil {
			return err
		}
		m.Weights = append(m.Weights, stablehlo.Weight{Layout: layout, Data: f.constants[i].Bytes})
	}
	defer memory.ReleaseAll(f.constants)
	return m.WriteStableHLO(w)
}
