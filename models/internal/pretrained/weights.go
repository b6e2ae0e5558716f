package pretrained

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/gguf"
	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/internal/base/shards"
	"github.com/tenon-ml/tenon/models/internal/adapt"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/pytorch"
	"github.com/tenon-ml/tenon/safetensors"
)

// Weights are the tensors of a checkpoint in any format. A large one is read only when it is needed.
type Weights struct {
	// Adjust, if not nil, turns a stored tensor into the layout of its slot.
	Adjust func(name string, t tenon.Tensor) tenon.Tensor

	ctx    context.Context
	file   weightFile
	label  string            // for errors
	tag    string            // by which a network's fields are named
	stored map[string]string // the file's name for each name of the network
	used   map[string]bool
	stacks map[string][]string // the file's names for the parts of each table: see [Weights.Stack]

	provided map[string]tenon.Tensor
	renames  []func(string) string
	changes  []adapt.Change // that Fill has yet to make
}

type weightFile interface {
	Tensor(name string) (tenon.Tensor, error)
	Close()
}

func newWeights(ctx context.Context, file weightFile, label, tag string) *Weights {
	return &Weights{
		ctx: ctx, file: file, label: label, tag: tag,
		stored: map[string]string{}, used: map[string]bool{}, stacks: map[string][]string{},
		provided: map[string]tenon.Tensor{},
	}
}

// Weights opens the folder's checkpoint: its safetensors, or else its PyTorch files.
func (f Folder) Weights() (*Weights, error) {
	_, _, err := shards.Find("model.safetensors", f.Path)
	if IsAbsent(err) {
		if _, _, otherErr := shards.Find("pytorch_model.bin", f.Path); !IsAbsent(otherErr) {
			return f.pytorchWeights()
		}
		err = fmt.Errorf("%w, nor pytorch_model.bin", err)
	}
	if err != nil {
		return nil, err
	}
	file, err := safetensors.OpenModel(f.Context, f.locate)
	if err != nil {
		return nil, err
	}
	w := newWeights(f.Context, file, f.String(), "safetensors")
	for _, entry := range file.Entries() {
		w.stored[entry.Name] = entry.Name
	}
	return w, nil
}

// IsAbsent holds offline too, where the cache may have only the format that was fetched.
func IsAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, hub.ErrOffline)
}

func (f Folder) pytorchWeights() (*Weights, error) {
	file, err := pytorch.OpenModel(f.Context, f.locate)
	if err != nil {
		return nil, err
	}
	w := newWeights(f.Context, file, f.String(), "safetensors")
	for _, entry := range file.Entries() {
		w.stored[entry.Name] = entry.Name
	}
	return w, nil
}

// GGUFWeights returns the tensors of a file. A network's gguf tags name them, where it has those.
func GGUFWeights(ctx context.Context, file *gguf.File, path string) *Weights {
	w := newWeights(ctx, file, path, "gguf")
	for _, entry := range file.Entries() {
		w.stored[entry.Name] = entry.Name
	}
	return w
}

// Fill is [Weights.Fill] from the folder's checkpoint, after [Weights.Rename] unless rename is nil.
func (f Folder) Fill(tree any, rename func(stored string) string) error {
	w, err := f.Weights()
	if err != nil {
		return err
	}
	defer w.Close()
	if rename != nil {
		if err := w.Rename(rename); err != nil {
			return err
		}
	}
	return w.Fill(tree)
}

// Close leaves the tensors that were taken valid.
func (w *Weights) Close() { w.file.Close() }

// Rename turns the names in the file into those that a network knows.
func (w *Weights) Rename(rename func(stored string) string) error {
	renamed := map[string]string{}
	for _, old := range slices.Sorted(maps.Keys(w.stored)) {
		name := rename(old)
		if other, taken := renamed[name]; taken {
			return fmt.Errorf("%s: tensors %.200q and %.200q both stand for %.200q", w.label, other, old, name)
		}
		renamed[name] = w.stored[old]
	}
	w.stored, w.renames = renamed, append(w.renames, rename)
	return nil
}

// Tie is for a weight that has two names, of which a checkpoint may keep either. If it has only the second,
// that becomes the first.
func (w *Weights) Tie(first, second string) {
	if !w.Has(first) && w.Has(second) {
		w.stored[first] = w.stored[second]
		delete(w.stored, second)
	}
}

// Has reports whether the checkpoint holds a tensor.
func (w *Weights) Has(name string) bool { return w.stored[name] != "" }

// RefuseUnused names a tensor that Fill has had no slot for, if there is one.
func (w *Weights) RefuseUnused() error {
	for _, name := range slices.Sorted(maps.Keys(w.stored)) {
		if !w.used[name] {
			return fmt.Errorf("%s: %w", w.label, Unsupported("tensor", w.stored[name]))
		}
	}
	return nil
}

// mostListed keeps the error for another architecture's checkpoint to a few lines.
const mostListed = 8

// Fill replaces each placeholder among the [Slots] of a network by the stored tensor of its name, which keeps its
// type. The error lists those that are missing or misshapen.
func (w *Weights) Fill(tree any) error {
	slots := layer.Find[tenon.Tensor](tree, w.tag)
	var missing, faults []string
	for _, name := range slices.Sorted(maps.Keys(slots)) {
		if !w.Has(name) {
			missing = append(missing, strconv.Quote(name))
			continue
		}
		t, err := w.tensor(name)
		if err := errors.Join(err, slots[name].Err()); err != nil {
			return err
		}
		want := slots[name].Shape()
		if !t.Shape().SameSizes(want) {
			faults = append(faults, fmt.Sprintf("%q has sizes %v, not %v", w.stored[name], t.Shape().Sizes(), want.Sizes()))
			continue
		}
		*slots[name] = t.Named(want.Names()...)
	}
	if len(missing) > 0 {
		faults = slices.Insert(faults, 0, "missing "+listed(missing, ", "))
	}
	if len(faults) > 0 {
		return fmt.Errorf("%s: %s", w.label, listed(faults, "; "))
	}
	return w.makeChanges(tree)
}

func listed(items []string, separator string) string {
	if len(items) > mostListed {
		items = append(items[:mostListed], fmt.Sprintf("and %d more", len(items)-mostListed))
	}
	return strings.Join(items, separator)
}

func (w *Weights) tensor(name string) (tenon.Tensor, error) {
	if err := w.ctx.Err(); err != nil {
		return tenon.Tensor{}, err
	}
	t, err := w.read(name)
	if err != nil {
		return t, err
	}
	if dt := t.DType(); dt != tenon.F32 && dt != tenon.F16 && dt != tenon.BF16 && dt != tenon.F64 {
		return t, fmt.Errorf("%s: %q: %w", w.label, w.stored[name], Unsupported("type of weights", dt.String()))
	}
	w.used[name] = true
	if w.Adjust != nil {
		t = w.Adjust(name, t)
	}
	return t, t.Err()
}
