// Package adapt puts the adapters of package lora into networks, and makes new ones for them.
package adapt

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/lora"
)

// A Layout is a network's weights and layers, and how they stand to those of transformers. Its maps have the
// network's names for weights, and point into it.
type Layout struct {
	Weights map[string]*tenon.Tensor
	Modules map[string]Module

	// Own turns transformers' name for a weight into the network's, and Original turns it back.
	Own, Original func(name string) string
	// Unused reports that a weight, by its own name, is in a part of the model that the network does not run.
	Unused func(name string) bool
	// Transposed reports that transformers keeps a matrix as {in, out}.
	Transposed func(name string) bool

	Task  string   // PEFT's task_type
	Heads []string // the modules that PEFT saves whole for that task
}

// Adaptable is a network that gives its layout. That may change the network, so ask a [layer.Clone].
type Adaptable interface{ Layout() Layout }

// A Module is a linear layer or an embedding of transformers. In a GGUF file it may be reordered, and part of a Dense.
type Module struct {
	Dense *layer.Dense
	Table *layer.Table // in place of Dense

	In, Out int
	// Rows and Columns, if not nil, give the module's index for each of its rows and columns in Dense.
	Rows, Columns []int32
	// First is the row of Dense at which the module starts.
	First int
	// Apart keeps it out of "all-linear".
	Apart bool
}

// Of returns the layout of the network that tree points to, as if that had transformers' names.
func Of(tree any) Layout {
	same, none := func(name string) string { return name }, func(string) bool { return false }
	l := Layout{
		Weights: layer.Find[tenon.Tensor](tree, "safetensors"), Modules: map[string]Module{},
		Own: same, Original: same, Unused: none, Transposed: none,
	}
	for name, d := range layer.Find[layer.Dense](tree, "safetensors") {
		l.Modules[name+".weight"] = Module{Dense: d, In: d.Weight.Size(1), Out: d.Weight.Size(0), Apart: name == "lm_head"}
	}
	for name, t := range layer.Find[layer.Table](tree, "safetensors") {
		l.Modules[name+".weight"] = Module{Table: t, In: t.Weight.Size(0), Out: t.Weight.Size(1), Apart: true}
	}
	return l
}

// Attach changes the network by an adapter. A nil rng turns its dropout off.
func (l Layout) Attach(a lora.Adapter, rng *tenon.RNG) error {
	changes, err := Changes(a)
	if err != nil {
		return err
	}
	left, err := l.Make(changes, rng)
	if err != nil {
		return err
	}
	return RefuseLeft(left)
}

// RefuseLeft names the first of the changes that no network has taken, if there are any.
func RefuseLeft(left []Change) error {
	if len(left) == 0 {
		return nil
	}
	return fmt.Errorf("adapter: it changes %.200q, which this model lacks or cannot have changed: %w",
		left[0].Weight, errors.ErrUnsupported)
}

// Make makes the changes that are for this network, and returns the others.
func (l Layout) Make(changes []Change, rng *tenon.RNG) (left []Change, err error) {
	made := map[string]string{}
	for _, c := range changes {
		name := l.Own(c.Weight)
		if other, found := made[name]; found && other != c.Weight {
			return nil, fmt.Errorf("adapter: %.200q and %.200q are the same weight: %w", other, c.Weight, tenon.ErrTree)
		}
		made[name] = c.Weight
		module, isModule := l.Modules[name]
		switch {
		case c.Replaces() && l.Weights[name] != nil:
			err = l.replace(name, c)
		case !c.Replaces() && isModule && c.OfTable == (module.Table != nil):
			c.Update.RNG = rng
			err = module.add(c)
		case !l.Unused(name):
			left = append(left, c)
		}
		if err != nil {
			return nil, err
		}
	}
	return left, nil
}

func misfit(c Change, got, want []int) error {
	return fmt.Errorf("adapter: its %.200q has sizes %v, and the model's %v, so it is for another model: %w",
		c.Weight, got, want, tenon.ErrShape)
}

func (l Layout) replace(name string, c Change) error {
	t, slot := c.Whole, l.Weights[name]
	if l.Transposed(name) {
		t = t.Permute()
	}
	if !t.Shape().SameSizes(slot.Shape()) {
		return misfit(c, t.Shape().Sizes(), slot.Shape().Sizes())
	}
	*slot = t.Named(slot.Shape().Names()...)
	return nil
}

func (m Module) add(c Change) error {
	u := c.Update
	if got, want := []int{u.B.Size(0), u.A.Size(1)}, []int{m.Out, m.In}; !slices.Equal(got, want) {
		return misfit(c, got, want)
	}
	if m.Table != nil {
		m.Table.Add(u)
		return nil
	}
	if m.Rows != nil {
		u.B = u.B.Take(0, tenon.Wrap(m.Rows))
	}
	if m.Columns != nil {
		u.A = u.A.Take(1, tenon.Wrap(m.Columns))
	}
	if rows := m.Dense.Weight.Size(0); rows != m.Out {
		zeros := func(count int) tenon.Tensor { return tenon.Full(u.B.Shape().Resize(0, count), 0) }
		u.B = tenon.Concat(0, zeros(m.First), u.B, zeros(rows-m.First-m.Out))
	}
	m.Dense.Add(u)
	return nil
}

// Fix keeps adapters from replacing the weights whose names pass a test.
func (l Layout) Fix(test func(name string) bool) {
	maps.DeleteFunc(l.Weights, func(name string, _ *tenon.Tensor) bool { return test(name) })
}

func moduleOf(weight string) string { return weight[:max(strings.LastIndex(weight, "."), 0)] }
