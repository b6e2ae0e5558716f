package wire

import (
	"slices"
	"strings"
	"unique"
)

// MostInTables bounds the elements of the attributes in which classical models keep their trees and weights.
// A forest takes a dozen for each node, so the usual limits would refuse ordinary ones.
const MostInTables = 1 << 28

var tablePrefixes = []string{
	"nodes_", "class_", "target_", "leaf_", "coefficients", "support_vectors", "keys_", "values_", "pool_", "ngram_",
}

// table reads an attribute if it is one of those, and otherwise returns nil. Writers put the name first.
func (r *reader) table(data []byte) *Attribute {
	var a *Attribute
	for f := range fields(data) {
		if a == nil {
			hasPrefix := func(prefix string) bool { return strings.HasPrefix(f.text(), prefix) }
			if f.number != 1 || !slices.ContainsFunc(tablePrefixes, hasPrefix) {
				return nil
			}
			a = &Attribute{Name: f.text()}
			continue
		}
		switch f.number {
		case 7:
			a.Floats = appendFloats(a.Floats, f)
		case 8:
			for v := range f.varints() {
				a.Ints = append(a.Ints, int64(v))
				r.checkTables(len(a.Ints))
			}
		case 9:
			a.Strings = append(a.Strings, unique.Make(f.text()).Value())
		case 20:
			a.Kind = Kind(f.int())
		default:
			return nil
		}
		r.checkTables(len(a.Floats) + len(a.Strings))
	}
	if a != nil {
		r.inTables += len(a.Floats) + len(a.Ints) + len(a.Strings)
	}
	return a
}

func (r *reader) checkTables(more int) {
	if r.inTables+more > MostInTables {
		fail("more than the limit of %d elements in the trees and weights of attributes", MostInTables)
	}
}
