package pytorch

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A pickle may hold one container in many places, so the walk has limits of its own.
const (
	mostTensors   = 1 << 19
	mostDepth     = 100
	mostVisits    = 1 << 23
	mostNameBytes = 100 << 20
)

// stateKeys are those under which training scripts usually put a model's state_dict.
var stateKeys = []string{"state_dict", "model_state_dict", "model", "module"}

// stateDict returns the model's part of a training checkpoint, and anything else as it is.
func stateDict(root any) any {
	d, ok := root.(*dict)
	if !ok {
		return root
	}
	for _, key := range stateKeys {
		for pair := range slices.Chunk(d.items, 2) {
			if inner, ok := pair[1].(*dict); ok && pair[0] == any(key) {
				return inner
			}
		}
	}
	return root
}

// A namer gives each tensor the keys and indices that lead to it, joined with dots.
type namer struct {
	views             map[string]*view
	visits, nameBytes int
}

func nameTensors(root any) (map[string]*view, error) {
	n := namer{views: map[string]*view{}}
	return n.views, n.walk(root, make([]any, 0, mostDepth+1))
}

func (n *namer) walk(value any, path []any) error {
	n.visits++
	if n.visits > mostVisits {
		return fmt.Errorf("the containers pass the limit of %d values", mostVisits)
	}
	if len(path) > mostDepth {
		return fmt.Errorf("the containers pass the limit of %d levels", mostDepth)
	}
	switch value := value.(type) {
	case *view:
		return n.add(value, path)
	case *list:
		return n.walk(tuple(value.items), path)
	case tuple:
		for i, item := range value {
			if err := n.walk(item, append(path, int64(i))); err != nil {
				return err
			}
		}
	case *dict:
		for pair := range slices.Chunk(value.items, 2) {
			if err := n.walk(pair[1], append(path, pair[0])); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *namer) add(v *view, path []any) error {
	parts := make([]string, len(path))
	for i, key := range path {
		switch key := key.(type) {
		case string:
			parts[i] = key
		case int64:
			parts[i] = strconv.FormatInt(key, 10)
		default:
			return fmt.Errorf("a tensor under %.200q has a key that is no string or integer",
				strings.Join(parts[:i], "."))
		}
		n.nameBytes += len(parts[i]) + 1
		if n.nameBytes > mostNameBytes {
			return fmt.Errorf("the tensors' names pass the limit of %d MiB", mostNameBytes>>20)
		}
	}
	name := cmp.Or(strings.Join(parts, "."), "tensor")
	if n.views[name] != nil {
		return fmt.Errorf("two tensors have the name %.200q", name)
	}
	if len(n.views) == mostTensors {
		return fmt.Errorf("the file passes the limit of %d tensors", mostTensors)
	}
	n.views[name] = v
	return nil
}
