import { countTokens } from "gpt-tokenizer/encoding/o200k_base";

export const tokensOf = (...values) => values.reduce((sum, value) => sum + countTokens(JSON.stringify(value)), 0);
