package jinja

import "slices"

// method returns the named method of value, or nil.
func method(value any, name string) function {
	switch value := value.(type) {
	case text:
		return bind(stringMethods[name], value)
	case *list:
		return bind(listMethods[name], value)
	case *dict:
		return bind(dictMethods[name], value)
	}
	return nil
}

func bind[T any](method func(T, arguments) any, receiver T) function {
	if method == nil {
		return nil
	}
	return func(a arguments) any { return method(receiver, a) }
}

// procedure makes a method that returns None.
func procedure[T any](run func(T, arguments)) func(T, arguments) any {
	return func(receiver T, a arguments) any {
		run(receiver, a)
		return nil
	}
}

// transformers forbids the methods that change a list or a dict, but templates in GGUF files use them.
var listMethods = map[string]func(*list, arguments) any{
	"append": procedure(func(l *list, a arguments) {
		a.push(l, a.required(0, "object"))
	}),
	"extend": procedure(func(l *list, a arguments) {
		a.push(l, a.elements(a.required(0, "iterable"))...)
	}),
	"insert": procedure(func(l *list, a arguments) {
		i := max(0, position(a.int(0, "index", 0), len(l.items)))
		head := a.joinLists(&list{items: l.items[:i]}, a.list(a.required(1, "object")))
		l.items = a.joinLists(head, &list{items: l.items[i:]}).items
	}),
	"pop": func(l *list, a arguments) any {
		i := position(a.int(0, "index", -1), len(l.items))
		if i < 0 || i == len(l.items) {
			panic(failf("the index of pop is out of range"))
		}
		item := l.items[i]
		l.items = a.joinLists(&list{items: l.items[:i]}, &list{items: l.items[i+1:]}).items
		return item
	},
	"index": func(l *list, a arguments) any {
		i := slices.IndexFunc(l.items, func(item any) bool { return a.equal(item, a.required(0, "value")) })
		if i < 0 {
			panic(failf("the value is not in the list"))
		}
		return int64(i)
	},
	"count": func(l *list, a arguments) any {
		var count int64
		for _, item := range l.items {
			if a.equal(item, a.required(0, "value")) {
				count++
			}
		}
		return count
	},
}

var dictMethods = map[string]func(*dict, arguments) any{
	"items":  func(d *dict, a arguments) any { return a.pairs(d) },
	"keys":   func(d *dict, a arguments) any { return a.copyOf(d) },
	"values": func(d *dict, a arguments) any { return a.copyOf(&list{items: d.values}) },
	"copy":   func(d *dict, a arguments) any { return newDict(arguments{machine: a.machine, named: d}) },
	"get": func(d *dict, a arguments) any {
		if value, ok := a.get(d, a.required(0, "key")); ok {
			return value
		}
		return a.optional(1, "default", nil)
	},
	"pop": func(d *dict, a arguments) any {
		key := a.required(0, "key")
		value, ok := a.get(d, key)
		if !ok {
			return a.required(1, "default")
		}
		rest := a.dict()
		for i, other := range d.keys {
			if !a.equal(key, other) {
				a.put(rest, other, d.values[i])
			}
		}
		*d = *rest
		return value
	},
	"update": procedure(func(d *dict, a arguments) {
		update(d, a)
	}),
}

// update adds the entries of dicts, of lists of pairs, and of named arguments.
func update(d *dict, a arguments) {
	sources := slices.Clip(a.positional)
	if a.named != nil {
		sources = append(sources, a.named)
	}
	for _, source := range sources {
		if other, ok := source.(*dict); ok {
			source = a.pairs(other)
		}
		for _, pair := range a.elements(source) {
			entry := arguments{machine: a.machine, positional: a.elements(pair)}
			a.step(1)
			a.put(d, entry.required(0, "key"), entry.required(1, "value"))
		}
	}
}

func newDict(a arguments) *dict {
	d := a.dict()
	update(d, a)
	return d
}
