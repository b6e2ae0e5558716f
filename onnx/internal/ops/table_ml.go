package ops

import "maps"

// newestMLOpset is that of the domain ai.onnx.ml.
const newestMLOpset = 5

const readsText = "Reads the text of strings, and so ends a stage"

// addClassical adds the operators of classical models and of strings.
func addClassical(table map[string]operator) {
	maps.Copy(table, map[string]operator{
		"RegexFullMatch":          {1, 1, regexFullMatch, readsText},
		"StringConcat":            {2, 2, plain(stringConcat), readsText},
		"StringNormalizer":        {1, 1, stringNormalizer, readsText + "; Unicode's cases in every `locale`"},
		"StringSplit":             {1, 1, stringSplit, readsText},
		"TfIdfVectorizer":         {1, 1, tfIdfVectorizer, ""},
		"com.microsoft.CDist":     {2, 2, pairwiseDistances, ""},
		"com.microsoft.Tokenizer": {1, 1, tokenizer, readsText},
	})
	for name, row := range map[string]operator{
		"ArrayFeatureExtractor":  {2, 2, plain(arrayFeatureExtractor), ""},
		"Binarizer":              {1, 1, binarizer, ""},
		"CastMap":                {1, 1, castMap, ""},
		"CategoryMapper":         {1, 1, categoryMapper, ""},
		"DictVectorizer":         {1, 1, dictVectorizer, ""},
		"FeatureVectorizer":      {1, many, featureVectorizer, ""},
		"Imputer":                {1, 1, imputer, ""},
		"LabelEncoder":           {1, 1, labelEncoder, ""},
		"LinearClassifier":       {1, 1, linearClassifier, ""},
		"LinearRegressor":        {1, 1, linearRegressor, ""},
		"Normalizer":             {1, 1, normalizer, ""},
		"OneHotEncoder":          {1, 1, oneHotEncoder, ""},
		"SVMClassifier":          {1, 1, svmClassifier, ""},
		"SVMRegressor":           {1, 1, svmRegressor, ""},
		"Scaler":                 {1, 1, scaler, ""},
		"TreeEnsemble":           {1, 1, treeEnsemble, ""},
		"TreeEnsembleClassifier": {1, 1, treeEnsembleClassifier, ""},
		"TreeEnsembleRegressor":  {1, 1, treeEnsembleRegressor, ""},
		"ZipMap":                 {1, 1, zipMap, ""},
	} {
		row.build = atKnownMLOpset(row.build)
		table["ai.onnx.ml."+name] = row
	}
	extensions := map[string]func(builder) builder{"Cast": castWithStrings, "Constant": constantWithStrings}
	for name, extend := range extensions {
		row := table[name]
		row.build = extend(row.build)
		table[name] = row
	}
}

func atKnownMLOpset(build builder) builder {
	return func(a *attributes) function {
		if a.opset > newestMLOpset {
			fail("opset %d of ai.onnx.ml is not supported, only up to %d", a.opset, newestMLOpset)
		}
		return build(a)
	}
}
