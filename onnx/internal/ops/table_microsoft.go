package ops

import "maps"

const (
	noRotaryScale = "No `scale` or `is_packed_batching`"
	packedBlocks  = "2, 4 or 8 bits, kept quantised where blocks are multiples of 32; " +
		"`Run` rounds activations only at `accuracy_level` 4"
)

// microsoftOperators returns the operators of ONNX Runtime's own domains.
func microsoftOperators() map[string]operator {
	rows := map[string]operator{
		"Attention": {2, 7, projectedAttention,
			"No rotation, shared buffer or mask of four axes"},
		"BiasAdd":       {3, 3, chained(tensor.Add), ""},
		"BiasGelu":      {2, 2, plain(biasGelu), ""},
		"BiasSplitGelu": {2, 2, plain(biasSplitGelu), ""},
		"CausalConvWithState": {2, 4, microsoftCausalConv,
			"One spatial axis, with channels first; no `state_window`"},
		"DequantizeLinear":        {2, 3, dequantizeLinear, ""},
		"DynamicQuantizeLSTM":     {12, 12, dynamicQuantizeLSTM, ""},
		"DynamicQuantizeMatMul":   {3, 5, plain(dynamicQuantizeMatMul), ""},
		"EmbedLayerNormalization": {7, 9, embedLayerNormalization, ""},
		"FastGelu":                {1, 2, plain(fastGelu), ""},
		"FusedConv":               {2, 4, fusedConv, ""},
		"FusedGemm":               {2, 3, fusedGemm, ""},
		"FusedMatMul":             {2, 2, fusedMatMul, ""},
		"GatedAdd":                {3, 4, plain(gatedAdd), "No `gate_weight`"},
		"GatedRMSNorm":            {3, 3, gatedRMSNorm, ""},
		"GatherBlockQuantized":    {3, 4, gatherBlockQuantized, ""},
		"Gelu":                    {1, 1, plain(biasGelu), ""},
		"GemmFastGelu":            {2, 3, plain(gemmFastGelu), ""},
		"GroupNorm":               {3, 3, groupNorm, ""},
		"GroupQueryAttention": {7, 17, groupQueryAttention,
			"A first prompt counts on from the first of `position_ids`; " +
				"no cache of 8-bit floats, `query_seqlens` or `qk_output`"},
		"LinearAttention":          {3, 6, microsoftLinearAttention, "No `state_window`"},
		"LinearAttentionGate":      {3, 4, plain(linearAttentionGate), ""},
		"MRotaryEmbedding":         {4, 4, multimodalRotaryEmbedding, noRotaryScale},
		"MatMulBnb4":               {3, 3, matMulBnb4, "Its weights are expanded to floats"},
		"MatMulIntegerToFloat":     {4, 7, plain(matMulIntegerToFloat), ""},
		"MatMulNBits":              {3, 6, matMulNBits, packedBlocks},
		"MoE":                      {5, 8, mixtureOfExperts, "No third projection or sparse mixer"},
		"MultiHeadAttention":       {1, 10, multiHeadAttention, "No shared buffer"},
		"NhwcConv":                 {2, 3, nhwcConv, ""},
		"NhwcMaxPool":              {1, 1, onChannelsLast(maxPool), ""},
		"QAttention":               {5, 9, quantizedAttention, "No rotation or shared buffer"},
		"QEmbedLayerNormalization": {18, 18, qEmbedLayerNormalization, ""},
		"QGemm":                    {6, 9, qGemm, ""},
		"QLinearAdd":               {7, 8, plain(qLinearAdd), ""},
		"QLinearAveragePool":       {4, 5, inEitherLayout(qLinearAveragePool), ""},
		"QLinearConcat":            {5, many, qLinearConcat, ""},
		"QLinearConv":              {8, 9, inEitherLayout(qLinearConv), ""},
		"QLinearGlobalAveragePool": {5, 5, qLinearGlobalAveragePool, ""},
		"QLinearLeakyRelu":         {4, 5, qLinear(leakyRelu.build), ""},
		"QLinearMul":               {7, 8, plain(qLinearMul), ""},
		"QLinearSigmoid":           {4, 5, qLinear(unary(tensor.Sigmoid)), ""},
		"QLinearSoftmax":           {5, 5, qLinearSoftmax, ""},
		"QLinearWhere":             {9, 9, plain(qLinearWhere), ""},
		"QMoE": {7, 15, quantizedMixtureOfExperts,
			packedBlocks + "; no third projection or sparse mixer"},
		"QuantizeLinear":                   {2, 3, quantizeLinear, ""},
		"QuickGelu":                        {1, 1, quickGelu.build, ""},
		"RotaryEmbedding":                  {4, 4, offsetRotaryEmbedding, noRotaryScale},
		"ScaledSiLU":                       {1, 2, scaledSilu, ""},
		"SkipGroupNorm":                    {4, 5, groupNorm, ""},
		"SkipLayerNormalization":           {3, 5, skipNormalization(tensor.LayerNorm, true), onlyOutputs},
		"SkipSimplifiedLayerNormalization": {3, 4, skipNormalization(tensor.RMSNorm, false), onlyOutputs},
	}
	blocked := map[string]operator{
		"AveragePool":       {1, 1, averagePool, ""},
		"Conv":              {2, 4, blockedConv, "Refused if the file does not show the size of its blocks"},
		"GlobalAveragePool": {1, 1, unary(globalPool(tensor.Mean)), ""},
		"GlobalMaxPool":     {1, 1, unary(globalPool(tensor.Max)), ""},
		"MaxPool":           {1, 1, maxPool, ""},
		"ReorderInput":      {1, 1, reorderInput, ""},
		"ReorderOutput":     {1, 1, reorderOutput, ""},
		"Upsample":          {1, 1, blockedUpsample, ""},
	}
	all := inDomain("com.microsoft", rows)
	maps.Copy(all, inDomain(blockedDomain, blocked))
	return all
}

func inDomain(domain string, rows map[string]operator) map[string]operator {
	named := map[string]operator{}
	for name, row := range rows {
		named[qualified(domain, name)] = row
	}
	return named
}
