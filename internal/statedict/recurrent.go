package statedict

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/nn"
)

// cell points into one layer in one direction.
type cell struct {
	input, hidden *nn.Linear
	projection    *tenon.Tensor // nil for a GRU
}

// recurrent is a kind of layer, which it takes apart.
type recurrent[L any] func(*L) cell

var (
	lstms recurrent[nn.LSTM] = func(l *nn.LSTM) cell { return cell{&l.Input, &l.Hidden, &l.Projection} }
	grus  recurrent[nn.GRU]  = func(g *nn.GRU) cell { return cell{&g.Input, &g.Hidden, nil} }
)

const forward, backward = "", "_reverse"

func suffix(layer int, direction string) string { return fmt.Sprint("_l", layer, direction) }

func (parts recurrent[L]) named(forwards, backwards []L) named {
	tensors := named{}
	for direction, layers := range map[string][]L{forward: forwards, backward: backwards} {
		for i := range layers {
			c, end := parts(&layers[i]), suffix(i, direction)
			biases := allOrNoBiases(*c.input, *c.hidden)
			tensors["weight_ih"+end], tensors["bias_ih"+end] = c.input.Weight, biases[0]
			tensors["weight_hh"+end], tensors["bias_hh"+end] = c.hidden.Weight, biases[1]
			if c.projection != nil {
				tensors["weight_hr"+end] = *c.projection
			}
		}
	}
	return tensors
}

// fillOne also takes an LSTMCell or a GRUCell, whose names have no suffix.
func (parts recurrent[L]) fillOne(l *loader, layer *L, p place) error {
	if l.has(p.child("weight_ih")) {
		return l.fillCell(parts(layer), p, "")
	}
	for _, end := range []string{suffix(1, forward), suffix(0, backward)} {
		l.refuse(p.child("weight_ih"+end), "several layers or directions need a StackedLSTM or a StackedGRU")
	}
	return l.fillCell(parts(layer), p, suffix(0, forward))
}

// fillStack gives an empty stack as many layers and directions as the file has.
func (parts recurrent[L]) fillStack(l *loader, forwards, backwards *[]L, p place) error {
	if len(*forwards) == 0 {
		count := 1
		for l.has(p.child("weight_ih" + suffix(count, forward))) {
			count++
		}
		*forwards, *backwards = make([]L, count), nil
		if l.has(p.child("weight_ih" + suffix(0, backward))) {
			*backwards = make([]L, count)
		}
	}
	return cmp.Or(parts.fillLayers(l, forwards, p, forward), parts.fillLayers(l, backwards, p, backward))
}

func (parts recurrent[L]) fillLayers(l *loader, layers *[]L, p place, direction string) error {
	*layers = slices.Clone(*layers)
	why := fmt.Sprintf("the stack has %d layers in that direction", len(*layers))
	l.refuse(p.child("weight_ih"+suffix(len(*layers), direction)), why)
	for i := range *layers {
		if err := l.fillCell(parts(&(*layers)[i]), p, suffix(i, direction)); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) fillCell(c cell, p place, end string) error {
	at := func(name string) place { return p.child(name + end) }
	err := cmp.Or(l.fillTensor(&c.input.Weight, at("weight_ih")), l.fillTensor(&c.hidden.Weight, at("weight_hh")))
	if l.has(at("bias_ih")) || l.has(at("bias_hh")) {
		err = cmp.Or(err, l.fillTensor(&c.input.Bias, at("bias_ih")), l.fillTensor(&c.hidden.Bias, at("bias_hh")))
	} else {
		c.input.Bias, c.hidden.Bias = tenon.Tensor{}, tenon.Tensor{}
	}
	if c.projection != nil && (present(*c.projection) || l.has(at("weight_hr"))) {
		err = cmp.Or(err, l.fillTensor(c.projection, at("weight_hr")))
	}
	return err
}
