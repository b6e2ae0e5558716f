package decoder

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// Metadata reads the settings of a GGUF file's architecture, and keeps its first error.
// It removes those that it has read, so that the rest can be refused.
type Metadata struct {
	prefix   string
	settings map[string]any
	err      error

	groups, wides []int // of each layer
	spareLayers   int   // at the end of the file, which are no part of the network
}

func (m *Metadata) fail(err error) { m.err = cmp.Or(m.err, err) }

func (m *Metadata) take(key string) (stored reflect.Value) {
	defer delete(m.settings, m.prefix+key)
	return reflect.ValueOf(m.settings[m.prefix+key])
}

func (m *Metadata) ignore(key string) { m.take(key) }

func (m *Metadata) isList(key string) bool {
	return reflect.ValueOf(m.settings[m.prefix+key]).Kind() == reflect.Slice
}

// toNumber takes false and true for 0 and 1.
func (m *Metadata) toNumber(key string, stored reflect.Value) float64 {
	switch float := reflect.TypeFor[float64](); {
	case stored.CanConvert(float):
		return stored.Convert(float).Float()
	case stored.Kind() != reflect.Bool:
		m.fail(pretrained.Unsupported(fmt.Sprintf("%v for the setting", stored.Type()), m.prefix+key))
	case stored.Bool():
		return 1
	}
	return 0
}

func (m *Metadata) number(key string, otherwise float64) float64 {
	stored := m.take(key)
	if !stored.IsValid() {
		return otherwise
	}
	return m.toNumber(key, stored)
}

func (m *Metadata) whole(key string, otherwise int) int {
	return int(m.number(key, float64(otherwise)))
}

// size returns a setting that the file must have.
func (m *Metadata) size(key string) int {
	if m.settings[m.prefix+key] == nil {
		m.fail(fmt.Errorf("the metadata are missing %q", m.prefix+key))
	}
	return m.whole(key, 0)
}

// expect refuses any other value of a setting.
func (m *Metadata) expect(key string, value int) {
	if m.number(key, float64(value)) != float64(value) {
		m.fail(pretrained.Unsupported("setting", m.prefix+key))
	}
}

// perLayer returns a setting that is one number, or one for each layer. It is nil if the file lacks it.
func (m *Metadata) perLayer(key string, layers int) []int {
	stored := m.take(key)
	switch {
	case !stored.IsValid():
		return nil
	case stored.Kind() != reflect.Slice:
		return slices.Repeat([]int{int(m.toNumber(key, stored))}, layers)
	case stored.Len() != layers:
		m.fail(fmt.Errorf("%s lists %d layers, not %d", m.prefix+key, stored.Len(), layers))
		return make([]int, layers)
	}
	values := make([]int, layers)
	for i := range values {
		values[i] = int(m.toNumber(key, stored.Index(i)))
	}
	return values
}

// kindsOf gives a kind to the layers that are flagged, and full attention to the rest.
func kindsOf(flags []int, kind string) (kinds []string) {
	for _, flag := range flags {
		kinds = append(kinds, fullIf(flag == 0, kind))
	}
	return kinds
}

// refuseRest is for the settings that are left, since any of them may change the results.
func (m *Metadata) refuseRest() {
	for _, key := range slices.Sorted(maps.Keys(m.settings)) {
		if strings.HasPrefix(key, m.prefix) {
			m.fail(pretrained.Unsupported("setting", key))
		}
	}
}
