package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
)

// blockFormats are the values of --quantize.
var blockFormats = map[string]tenon.BlockFormat{
	"": 0, "q8_0": tenon.Q8_0, "q5_0": tenon.Q5_0, "q5_1": tenon.Q5_1, "q4_0": tenon.Q4_0, "q4_1": tenon.Q4_1,
	"q6_k": tenon.Q6_K, "q5_k": tenon.Q5_K, "q4_k": tenon.Q4_K, "q3_k": tenon.Q3_K, "q2_k": tenon.Q2_K,
	"iq4_nl": tenon.IQ4_NL, "iq4_xs": tenon.IQ4_XS, "mxfp4": tenon.MXFP4,
}

// blockFormatNames lists them for messages. The first key is blank.
var blockFormatNames = strings.Join(slices.Sorted(maps.Keys(blockFormats))[1:], ", ")
