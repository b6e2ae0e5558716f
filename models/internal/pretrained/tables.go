package pretrained

import (
	"fmt"
	"strings"

	"github.com/tenon-ml/tenon"
)

// A stackingFile can join tensors along a new first axis without reading them.
type stackingFile interface {
	Stack(names ...string) (tenon.Tensor, error)
}

// Stack gives a name to the tensors part(0), part(1) and so on, joined along a new first axis.
// It does nothing if the checkpoint has none of them.
func (w *Weights) Stack(name string, part func(i int) string) error {
	var parts []string
	for w.Has(part(len(parts))) {
		parts = append(parts, w.stored[part(len(parts))])
	}
	switch {
	case parts == nil:
		return nil
	case w.Has(name):
		return fmt.Errorf("%s: tensors %.200q and %.200q both stand for %.200q",
			w.label, w.stored[name], parts[0], name)
	}
	w.stored[name], w.stacks[name] = name, parts
	return nil
}

// read returns a tensor as it is stored.
func (w *Weights) read(name string) (tenon.Tensor, error) {
	if t, found := w.provided[name]; found {
		return t, nil
	}
	names := w.stacks[name]
	if names == nil {
		return w.file.Tensor(w.stored[name])
	}
	if file, ok := w.file.(stackingFile); ok {
		return file.Stack(names...)
	}
	parts := make([]tenon.Tensor, len(names))
	for i, part := range names {
		var err error
		parts[i], err = w.file.Tensor(part)
		if err != nil {
			return tenon.Tensor{}, err
		}
	}
	table := tenon.Stack(0, parts...)
	return table, tenon.Eval(w.ctx, table)
}

// Ignore keeps [Weights.RefuseUnused] from naming the tensors whose names have a prefix.
func (w *Weights) Ignore(prefix string) {
	for name := range w.stored {
		w.used[name] = w.used[name] || strings.HasPrefix(name, prefix)
	}
}

// Rows returns the first size of a matrix.
func (w *Weights) Rows(name string) (int, error) {
	if !w.Has(name) {
		return 0, fmt.Errorf("missing %q", name)
	}
	t, err := w.tensor(name)
	if err != nil {
		return 0, err
	}
	if t.Rank() != 2 {
		return 0, fmt.Errorf("%q is not a matrix", name)
	}
	return t.Size(0), nil
}

// Numbers returns the values of a tensor, or nil if the checkpoint lacks it.
func (w *Weights) Numbers(name string) ([]float64, error) {
	if !w.Has(name) {
		return nil, nil
	}
	t, err := w.tensor(name)
	if err != nil {
		return nil, err
	}
	return tenon.Data[float64](t.Cast(tenon.F64))
}

// All returns every tensor as it is stored, by its name.
func (w *Weights) All() (map[string]tenon.Tensor, error) {
	all := map[string]tenon.Tensor{}
	for name := range w.stored {
		t, err := w.read(name)
		if err != nil {
			return nil, err
		}
		all[name] = t
	}
	return all, nil
}
