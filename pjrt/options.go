package pjrt

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// This file writes the two parts of XLA's CompileOptionsProto that Tenon sets. Messages merge when they are joined.
const (
	buildOptionsField = 3
	overridesField    = 7

	// Of ExecutableBuildOptionsProto.
	deviceOrdinalField = 1
	replicasField      = 4
	partitionsField    = 5
	spmdField          = 6
	assignmentField    = 9

	// Of DeviceAssignmentProto, and of each of its computations.
	replicaCountField     = 1
	computationCountField = 2
	computationField      = 3
	deviceIDField         = 1

	// Of a map's entry, and of OptionOverrideProto.
	keyField    = 1
	valueField  = 2
	stringField = 1
	boolField   = 2
	intField    = 3
	doubleField = 4
)

type message []byte

func (m message) int(field protowire.Number, v int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(v))
}

func (m message) bool(field protowire.Number, v bool) message {
	return m.int(field, int(protowire.EncodeBool(v)))
}

func (m message) bytes(field protowire.Number, v []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), v)
}

// encodeAssignment asks for one partition on each of the devices.
func encodeAssignment(ids []int) []byte {
	assignment := message{}.int(replicaCountField, 1).int(computationCountField, len(ids))
	for _, id := range ids {
		assignment = assignment.bytes(computationField, message{}.int(deviceIDField, id))
	}
	build := message{}.int(deviceOrdinalField, -1).int(replicasField, 1).int(partitionsField, len(ids))
	return message{}.bytes(buildOptionsField, build.bool(spmdField, len(ids) > 1).bytes(assignmentField, assignment))
}

// exactFlags stop XLA from skipping a rounding, or a NaN, that Tenon's semantics ask for.
var exactFlags = map[string]any{
	"xla_allow_excess_precision":  false,
	"xla_cpu_enable_fast_min_max": false,
}

// encodeFlags lets each set of flags override those before it.
func encodeFlags(sets ...map[string]any) (m message, err error) {
	flags := map[string]any{}
	for _, set := range sets {
		maps.Copy(flags, set)
	}
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		var value message
		switch v := flags[name].(type) {
		case string:
			value = value.bytes(stringField, []byte(v))
		case bool:
			value = value.bool(boolField, v)
		case int:
			value = value.int(intField, v)
		case float64:
			tag := protowire.AppendTag(nil, doubleField, protowire.Fixed64Type)
			value = protowire.AppendFixed64(tag, math.Float64bits(v))
		default:
			return nil, fmt.Errorf("the flag %s is a %T, not a string, an int, a float64 or a bool", name, v)
		}
		m = m.bytes(overridesField, message{}.bytes(keyField, []byte(name)).bytes(valueField, value))
	}
	return m, nil
}
