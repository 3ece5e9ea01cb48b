//! The categories under which a provider's content filter stopped a prompt or a reply.

use serde_json::Value;

/// Looks in an error, a choice, a response or a candidate, wherever Azure, Gemini and OpenRouter put their verdicts.
pub fn flagged_categories(verdict: &Value) -> Vec<&str> {
    let mut azure = vec![&verdict["content_filter_results"], &verdict["innererror"]["content_filter_result"]];
    azure.extend(items(&verdict["content_filters"]).map(|filter| &filter["content_filter_results"]));
    let results = azure.into_iter().filter_map(Value::as_object).flatten();
    let mut categories: Vec<_> =
        results.filter(|(_, result)| result["filtered"] == true).map(|(category, _)| category.as_str()).collect();

    let ratings = items(&verdict["safetyRatings"]);
    let blocking = ratings.filter(|rating| rating["blocked"] == true || rating["probability"] == "HIGH");
    categories.extend(blocking.filter_map(|rating| rating["category"].as_str()));
    categories.extend(items(&verdict["metadata"]["reasons"]).filter_map(Value::as_str));
    categories
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
