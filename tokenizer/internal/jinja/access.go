package jinja

import "slices"

// attribute evaluates value.name, which prefers a method to an item.
func (m *machine) attribute(value any, name string) any {
	m.scan(len(name))
	if bound := method(value, name); bound != nil {
		return bound
	}
	return m.item(value, literal(name))
}

// item evaluates value[key].
func (m *machine) item(value, key any) any {
	name, named := key.(text)
	index, numbered := toInt(key)
	switch value := value.(type) {
	case undefined:
		panic(value.failure())
	case *dict:
		if found, ok := m.get(value, key); ok {
			return found
		}
	case *namespace:
		return m.item(value.attributes, key)
	case *loop:
		return value.attribute(name.s)
	case *list:
		if numbered {
			return itemAt(value.items, position(index, len(value.items)))
		}
	case text:
		if numbered {
			return m.characterAt(value, index)
		}
	}
	if named {
		return undefined(name.s)
	}
	return undefined("the item")
}

// position resolves an index that may count from the end. The result is from -1 to length.
func position(index int64, length int) int {
	if index < 0 {
		index += int64(length)
	}
	return int(max(-1, min(index, int64(length))))
}

func itemAt(items []any, i int) any {
	if i < 0 || i >= len(items) {
		return undefined("the item")
	}
	return items[i]
}

func (m *machine) characterAt(t text, index int64) any {
	length := m.length(t)
	i := position(index, length)
	if i < 0 || i == length {
		return undefined("the character")
	}
	t = t.from(t.offset(i))
	return t.slice(0, t.offset(1))
}

// slice evaluates value[start:stop:step].
func slice(value any, bounds arguments) any {
	step := bounds.int(2, "step", 1)
	if t, ok := value.(text); ok {
		if step != 1 {
			return bounds.join(strided(bounds.characters(t), bounds, step), text{})
		}
		start, stop := forwardRange(bounds, bounds.length(t))
		return t.slice(t.offset(start), t.offset(stop))
	}
	l := as[*list](value)
	if step != 1 {
		return &list{strided(l.items, bounds, step), l.tuple}
	}
	start, stop := forwardRange(bounds, len(l.items))
	return &list{slices.Clip(l.items[start:stop]), l.tuple}
}

func forwardRange(bounds arguments, length int) (start, stop int) {
	start = max(0, position(bounds.int(0, "start", 0), length))
	return start, max(start, position(bounds.int(1, "stop", int64(length)), length))
}

func strided(items []any, bounds arguments, step int64) []any {
	if step == 0 {
		panic(failf("the step of a slice is 0"))
	}
	length := len(items)
	start, stop := forwardRange(bounds, length)
	if step < 0 {
		start = min(length-1, position(bounds.int(0, "start", -1), length))
		stop = position(bounds.int(1, "stop", int64(-length-1)), length)
	}
	stride := int(max(int64(-length-1), min(step, int64(length+1))))
	picked := bounds.list()
	for i := start; stride > 0 && i < stop || stride < 0 && i > stop; i += stride {
		bounds.push(picked, items[i])
	}
	return slices.Clip(picked.items)
}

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

// transformers forbids the methods that change a list or a dict, but templates in GGUF files use them.
var listMethods = map[string]func(*list, arguments) any{
	"append": func(l *list, a arguments) any {
		a.push(l, a.required(0, "object"))
		return nil
	},
	"extend": func(l *list, a arguments) any {
		a.push(l, a.elements(a.required(0, "iterable"))...)
		return nil
	},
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
	"update": func(d *dict, a arguments) any {
		update(d, a)
		return nil
	},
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
