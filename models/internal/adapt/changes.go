package adapt

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/lora"
)

// factorNames are the ends of the names of A and B, for a linear layer and for an embedding.
var factorNames = map[bool][2]string{
	false: {".lora_A.weight", ".lora_B.weight"},
	true:  {".lora_embedding_A", ".lora_embedding_B"},
}

// wrapped is where PEFT keeps the module that it adds an update to.
const wrapped = ".base_layer."

// A Change is what an adapter does to one weight: it replaces it by Whole, or if that is absent adds Update.
type Change struct {
	Weight  string // its name in transformers
	Whole   tenon.Tensor
	Update  layer.Update
	OfTable bool
}

// Replaces reports whether the change is not an update.
func (c Change) Replaces() bool { return c.Whole != tenon.Tensor{} }

// Changes checks an adapter against its config, and returns what it does, the replacements first.
func Changes(a lora.Adapter) ([]Change, error) {
	r := newRules(a.Config)
	var replacements, updates []Change
	for _, name := range slices.Sorted(maps.Keys(a.Weights)) {
		t := a.Weights[name]
		if t == (tenon.Tensor{}) {
			return nil, fmt.Errorf("adapter: tensor %.200q is absent: %w", name, tenon.ErrValue)
		}
		if err := cmp.Or(r.err, t.Err()); err != nil {
			return nil, err
		}
		module, ofTable, factor := factorOf(name)
		switch {
		case factor >= 0:
			update, err := r.update(a, module, ofTable)
			if err != nil {
				return nil, cmp.Or(r.err, err)
			}
			if factor == 0 {
				updates = append(updates, Change{Weight: module + ".weight", Update: update, OfTable: ofTable})
			}
		case strings.Contains(name, ".lora_"):
			return nil, fmt.Errorf("adapter: tensor %.200q: %w", name, errors.ErrUnsupported)
		default:
			if strings.HasSuffix(name, ".weight") && !r.saves(name) {
				t = tenon.StopGradient(t) // PEFT stores the embeddings beside their updates, though they are frozen
			}
			replacements = append(replacements, Change{Weight: strings.Replace(name, wrapped, ".", 1), Whole: t})
		}
	}
	return append(replacements, updates...), r.err
}

// factorOf returns 0 for an A, 1 for a B, and -1 for any other tensor.
func factorOf(name string) (module string, ofTable bool, factor int) {
	for ofTable, ends := range factorNames {
		for factor, end := range ends {
			if module, found := strings.CutSuffix(name, end); found {
				return module, ofTable, factor
			}
		}
	}
	return "", false, -1
}

func (r *rules) update(a lora.Adapter, module string, ofTable bool) (layer.Update, error) {
	if !r.targets(module) {
		return layer.Update{}, fmt.Errorf("adapter: it updates %.200q, which is not among its targets: %w",
			module, tenon.ErrTree)
	}
	var factors [2]tenon.Tensor
	for i, end := range factorNames[ofTable] {
		t, rank := a.Weights[module+end], r.rankOf(module)
		switch {
		case t == tenon.Tensor{}:
			return layer.Update{}, fmt.Errorf("adapter: missing %.200q: %w", module+end, tenon.ErrTree)
		case t.Err() != nil:
			return layer.Update{}, t.Err()
		case t.Rank() != 2 || t.Size(tenon.Axis(i)) != rank:
			return layer.Update{}, fmt.Errorf("adapter: %.200q has sizes %v, but its config gives it rank %d: %w",
				module+end, t.Shape().Sizes(), rank, tenon.ErrShape)
		}
		factors[i] = t
	}
	return layer.Update{A: factors[0], B: factors[1], Scale: r.scaleOf(module), Dropout: r.Dropout}, nil
}
