package jinja

import (
	"cmp"
	"reflect"
	"slices"
)

// A value is nil (None), undefined, a bool, an int64, a float64, a text,
// a *list, a *dict, a *namespace, a *loop or a function.

// An undefined value holds the name that was looked for.
type undefined string

func (u undefined) failure() failure { return failf("%.100q is undefined", string(u)) }

type list struct {
	items []any // slices share these, so they are never overwritten
	tuple bool
}

type dict struct {
	keys, values []any
	index        map[any]int
}

type namespace struct{ attributes *dict }

type function func(arguments) any

func (m *machine) list(items ...any) *list {
	m.allocate(int64(1+len(items)), itemBytes)
	return &list{items: items}
}

func (m *machine) tuple(items ...any) *list {
	l := m.list(items...)
	l.tuple = true
	return l
}

func (m *machine) push(l *list, items ...any) {
	if cap(l.items) == len(l.items) {
		m.allocate(int64(len(l.items)), itemBytes/2) // the elements move
	}
	m.allocate(int64(len(items)), itemBytes)
	l.items = append(l.items, items...)
}

func (m *machine) dict() *dict {
	m.allocate(2, entryBytes)
	return &dict{index: map[any]int{}}
}

// hashKey returns the form in which a dict indexes a key.
func (m *machine) hashKey(key any) any {
	switch key := key.(type) {
	case text:
		m.scan(len(key.s))
		return key.s
	case nil, bool, int64, float64:
		return key
	case undefined:
		return undefined("")
	}
	panic(failf("a %s cannot be the key of a dict", typeName(key)))
}

func (m *machine) get(d *dict, key any) (any, bool) {
	if i, ok := d.index[m.hashKey(key)]; ok {
		return d.values[i], true
	}
	return nil, false
}

func (m *machine) put(d *dict, key, value any) {
	hashed := m.hashKey(key)
	if i, ok := d.index[hashed]; ok {
		d.values[i] = value
		return
	}
	m.allocate(1, entryBytes)
	d.index[hashed] = len(d.keys)
	d.keys = append(d.keys, key)
	d.values = append(d.values, value)
}

func (m *machine) pairs(d *dict) *list {
	pairs := m.list()
	for i, key := range d.keys {
		m.push(pairs, m.tuple(key, d.values[i]))
	}
	return pairs
}

// importValue converts a part of the named variable.
func (m *machine) importValue(name string, value any) any {
	m.enter()
	defer m.leave()
	m.allowFor(itemBytes)
	switch value := value.(type) {
	case nil:
		return nil
	case Trusted:
		return literal(string(value))
	case JSON:
		m.allowFor(len(value) * itemBytes)
		return m.parseJSON(string(value))
	case Fields:
		d := m.dict()
		for _, field := range value {
			m.put(d, literal(field.Name), m.importValue(name, field.Value))
		}
		return d
	}
	v := reflect.ValueOf(value)
	switch {
	case v.Kind() == reflect.Bool:
		return v.Bool()
	case v.CanInt():
		return v.Int()
	case v.CanUint() && int64(v.Uint()) >= 0:
		return int64(v.Uint())
	case v.CanFloat():
		return v.Float()
	case v.Kind() == reflect.String:
		m.allowFor(v.Len())
		return data(v.String())
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		l := m.list()
		for i := range v.Len() {
			m.push(l, m.importValue(name, v.Index(i).Interface()))
		}
		return l
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
		d := m.dict()
		for _, key := range keys {
			m.put(d, m.importValue(name, key.String()), m.importValue(name, v.MapIndex(key).Interface()))
		}
		return d
	}
	panic(failf("variable %s is a %T, which a template cannot read", name, value))
}

func typeName(value any) string {
	switch value.(type) {
	case nil:
		return "none"
	case undefined:
		return "undefined"
	case bool:
		return "bool"
	case int64:
		return "int"
	case float64:
		return "float"
	case text:
		return "string"
	case *list:
		return "list"
	case *dict:
		return "dict"
	case *namespace:
		return "namespace"
	case *loop:
		return "loop"
	}
	return "function"
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

// as returns a value that must be of type T.
func as[T any](value any) T {
	result, ok := value.(T)
	if !ok {
		panic(mismatch(value, typeName(result)))
	}
	return result
}

func mismatch(value any, want string) failure {
	if u, ok := value.(undefined); ok {
		return u.failure()
	}
	return failf("got %s, want %s", typeName(value), want)
}

func truth(value any) bool {
	switch value := value.(type) {
	case nil, undefined:
		return false
	case text:
		return value.s != ""
	case *list:
		return len(value.items) > 0
	case *dict:
		return len(value.keys) > 0
	}
	number, ok := toFloat(value)
	return !ok || number != 0
}

// toInt takes a bool for 0 or 1, as Python does.
func toInt(value any) (int64, bool) {
	if b, ok := value.(bool); ok {
		if b {
			return 1, true
		}
		return 0, true
	}
	i, ok := value.(int64)
	return i, ok
}

func toFloat(value any) (float64, bool) {
	if i, ok := toInt(value); ok {
		return float64(i), true
	}
	f, ok := value.(float64)
	return f, ok
}

// elements returns what a loop over value would see. The caller must not change them.
func (m *machine) elements(value any) []any {
	switch value := value.(type) {
	case undefined:
		return nil
	case text:
		return m.characters(value)
	case *list:
		return slices.Clip(value.items)
	case *dict:
		return slices.Clip(value.keys)
	}
	panic(failf("%s is not iterable", typeName(value)))
}

// copyOf returns the elements of value in a list of their own.
func (m *machine) copyOf(value any) *list {
	l := m.list()
	m.push(l, m.elements(value)...)
	return l
}
