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
