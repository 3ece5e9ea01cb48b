//! Further providers that take a key, under omp 18's names.

use serde_json::{Map, Value};

use super::builtin::Hosted;
use super::file::{DiscoverySpec, ProviderSpec};
use crate::provider::Api::{self, Chat, Messages, Responses};
use crate::provider::quirks::merge;
use crate::secrets::Variables;

/// The entry of `models.yml` that a user would otherwise write for a provider. Presets rank below every other
/// provider, and one whose name the user has given an address of their own does not apply.
pub struct Preset {
    pub hosted: Hosted,
    /// As in `models.yml`, in JSON. The catalogue adds what holds for one model only.
    compat: &'static str,
    /// Whether the catalogue has no current rows for it, so that its own list is asked.
    pub asks_for_models: bool,
    /// The APIs that it serves at addresses of their own.
    other_urls: &'static [(Api, &'static str)],
}

/// People set these for other programs. They are no sign that the provider is wanted, and commands still get them.
pub const SHARED_VARIABLES: [&str; 4] = ["HF_TOKEN", "HUGGINGFACE_HUB_TOKEN", "MODEL_API_KEY", "WANDB_API_KEY"];

const MAX_TOKENS: &str = r#"{"maxTokensField": "max_tokens"}"#;
const NO_EFFORT: &str = r#"{"maxTokensField": "max_tokens", "supportsReasoningEffort": false}"#;
const QWEN: &str = r#"{"thinkingFormat": "qwen"}"#;
const QWEN_TEMPLATE: &str = r#"{"thinkingFormat": "qwen-chat-template"}"#;
const GLM: &str = r#"{"maxTokensField": "max_tokens", "thinkingFormat": "zai", "replayReasoningContent": true}"#;
const MIMO: &str = r#"{"thinkingFormat": "zai", "supportsReasoningEffort": false,
    "requiresReasoningContentForAllAssistantTurns": true, "allowsSyntheticReasoningContentForToolCalls": false}"#;
const TOGETHER: &str =
    r#"{"maxTokensField": "max_tokens", "thinkingFormat": "openrouter", "supportsReasoningEffort": false}"#;
const OPENCODE: &str = r#"{"maxTokensField": "max_tokens", "sessionHeader": "x-opencode-session"}"#;
const UNSIGNED: &str = r#"{"replayUnsignedThinking": true}"#;

const COMMAND_CODE_URLS: &[(Api, &str)] = &[(Messages, "https://api.commandcode.ai/provider")];
const ZEN_URLS: &[(Api, &str)] = &[
    (Messages, "https://opencode.ai/inference/anthropic"),
    (Api::Gemini, "https://opencode.ai/inference/google/v1beta"),
];
const GO_URLS: &[(Api, &str)] = &[
    (Messages, "https://opencode.ai/inference/go/anthropic"),
    (Api::Gemini, "https://opencode.ai/inference/go/google/v1beta"),
];

#[rustfmt::skip]
pub const PRESETS: &[Preset] = &[
    preset("abliteration", Responses, "https://api.abliteration.ai/v1", &["ABLITERATION_API_KEY", "ABLIT_KEY"], "abliterated-model"),
    preset("aiand", Chat, "https://api.aiand.com/v1", &["AIAND_API_KEY"], "moonshotai/kimi-k3.1-pro"),
    preset("aimlapi", Chat, "https://api.aimlapi.com/v1", &["AIMLAPI_API_KEY"], "gpt-5.5-2026-04-23").asking(),
    preset("alibaba-coding-plan", Chat, "https://coding-intl.dashscope.aliyuncs.com/v1", &["ALIBABA_CODING_PLAN_API_KEY"], "qwen3.7-plus").with(QWEN).asking(),
    preset("alibaba-token-plan", Chat, "https://token-plan.ap-southeast-1.maas.aliyuncs.com/compatible-mode/v1", &["ALIBABA_TOKEN_PLAN_API_KEY", "BAILIAN_TOKEN_PLAN_API_KEY"], "qwen4-max").with(QWEN),
    preset("baseten", Chat, "https://inference.baseten.co/v1", &["BASETEN_API_KEY"], "moonshotai/Kimi-K3.1-Pro").with(MAX_TOKENS),
    preset("cerebras", Chat, "https://api.cerebras.ai/v1", &["CEREBRAS_API_KEY"], "gpt-oss-120b"),
    preset("charm-hyper", Chat, "https://hyper.charm.land/v1", &["CHARM_HYPER_API_KEY", "HYPER_API_KEY"], "glm-5.3").asking(),
    preset("commandcode", Chat, "https://api.commandcode.ai/provider/v1", &["COMMAND_CODE_API_KEY", "COMMANDCODE_API_KEY"], "claude-sonnet-5").with(MAX_TOKENS).also_at(COMMAND_CODE_URLS).asking(),
    preset("coreweave", Chat, "https://api.inference.wandb.ai/v1", &["COREWEAVE_API_KEY", "WANDB_API_KEY"], "zai-org/GLM-5.3"),
    preset("deepinfra", Chat, "https://api.deepinfra.com/v1/openai", &["DEEPINFRA_API_KEY"], "moonshotai/Kimi-K3"),
    preset("firepass", Chat, "https://api.fireworks.ai/inference/v1", &["FIREPASS_API_KEY"], "accounts/fireworks/routers/kimi-k3-fast").with(MAX_TOKENS),
    preset("fireworks", Chat, "https://api.fireworks.ai/inference/v1", &["FIREWORKS_API_KEY"], "accounts/fireworks/models/kimi-k3p1-pro").with(MAX_TOKENS),
    preset("gmi-cloud", Chat, "https://api.gmi-serving.com/v1", &["GMI_API_KEY"], "deepseek-ai/DeepSeek-V4-Flash").asking(),
    preset("huggingface", Chat, "https://router.huggingface.co/v1", &["HUGGINGFACE_HUB_TOKEN", "HF_TOKEN"], "moonshotai/Kimi-K3.1-Pro"),
    preset("kilo", Chat, "https://api.kilo.ai/api/gateway", &["KILO_API_KEY"], "anthropic/claude-opus-5").asking(),
    preset("litellm", Chat, "http://localhost:4000/v1", &["LITELLM_API_KEY"], "claude-opus-5-6").asking(),
    preset("meta", Responses, "https://api.meta.ai/v1", &["META_API_KEY", "MODEL_API_KEY"], "muse-spark-1.3"),
    preset("minimax", Messages, "https://api.minimax.io/anthropic", &["MINIMAX_API_KEY"], "MiniMax-M4").with(UNSIGNED),
    preset("minimax-code", Chat, "https://api.minimax.io/v1", &["MINIMAX_CODE_API_KEY"], "MiniMax-M4"),
    preset("minimax-code-cn", Chat, "https://api.minimaxi.com/v1", &["MINIMAX_CODE_CN_API_KEY"], "MiniMax-M4"),
    preset("moonshot", Chat, "https://api.moonshot.ai/v1", &["MOONSHOT_API_KEY", "KIMI_API_KEY"], "kimi-k3.1-pro").with(MAX_TOKENS),
    preset("nanogpt", Chat, "https://nano-gpt.com/api/v1", &["NANO_GPT_API_KEY"], "anthropic/claude-opus-5").asking(),
    preset("novita", Chat, "https://api.novita.ai/openai/v1", &["NOVITA_API_KEY"], "zai-org/glm-5.3"),
    preset("nvidia", Chat, "https://integrate.api.nvidia.com/v1", &["NVIDIA_API_KEY"], "moonshotai/kimi-k3.1-pro").with(NO_EFFORT),
    preset("ollama-cloud", Chat, "https://ollama.com/v1", &["OLLAMA_CLOUD_API_KEY"], "gpt-oss:120b").with(MAX_TOKENS).asking(),
    preset("opencode-go", Chat, "https://opencode.ai/inference/go/openai/v1", &["OPENCODE_API_KEY"], "kimi-k3.1-pro").with(OPENCODE).also_at(GO_URLS),
    preset("opencode-zen", Chat, "https://opencode.ai/inference/openai/v1", &["OPENCODE_API_KEY"], "claude-opus-5-6").with(OPENCODE).also_at(ZEN_URLS),
    preset("qianfan", Chat, "https://qianfan.baidubce.com/v2", &["QIANFAN_API_KEY"], "deepseek-v3.2").asking(),
    preset("sakana", Responses, "https://api.sakana.ai/v1", &["SAKANA_API_KEY", "FUGU_API_KEY"], "fugu").asking(),
    preset("siliconflow", Chat, "https://api.siliconflow.com/v1", &["SILICONFLOW_API_KEY"], "zai-org/GLM-5.2").asking(),
    preset("siliconflow-cn", Chat, "https://api.siliconflow.cn/v1", &["SILICONFLOW_CN_API_KEY"], "zai-org/GLM-5.2").asking(),
    preset("singularityapi-dev", Chat, "https://api.singularityapi.dev/v1", &["SINGULARITYAPI_DEV_API_KEY"], "deepseek-v4-flash").asking(),
    preset("singularityapi-tech", Chat, "https://api.singularityapi.tech/v1", &["SINGULARITYAPI_TECH_API_KEY"], "deepseek-ai/DeepSeek-V4.1-Flash").asking(),
    preset("stepfun", Chat, "https://api.stepfun.ai/v1", &["STEPFUN_API_KEY"], "step-5-preview").with(MAX_TOKENS).asking(),
    preset("synthetic", Chat, "https://api.synthetic.new/openai/v1", &["SYNTHETIC_API_KEY"], "hf:zai-org/GLM-5.3-Flash").asking(),
    preset("together", Chat, "https://api.together.ai/v1", &["TOGETHER_API_KEY"], "moonshotai/Kimi-K3.1-Pro").with(TOGETHER),
    preset("umans", Messages, "https://api.code.umans.ai/v1", &["UMANS_AI_CODING_PLAN_API_KEY"], "umans-coder").with(UNSIGNED).asking(),
    preset("venice", Chat, "https://api.venice.ai/api/v1", &["VENICE_API_KEY"], "kimi-k3").asking(),
    preset("vercel-ai-gateway", Messages, "https://ai-gateway.vercel.sh", &["AI_GATEWAY_API_KEY", "VERCEL_AI_GATEWAY_API_KEY"], "anthropic/claude-opus-5.6").with(UNSIGNED),
    preset("vllm", Chat, "http://127.0.0.1:8000/v1", &["VLLM_API_KEY"], "gpt-oss-20b").asking(),
    preset("wafer-serverless", Chat, "https://pass.wafer.ai/v1", &["WAFER_SERVERLESS_API_KEY"], "GLM-5.2").asking(),
    preset("xiaomi", Chat, "https://api.xiaomimimo.com/v1", &["XIAOMI_API_KEY"], "mimo-v2.6-pro").with(MIMO),
    preset("xiaomi-token-plan-ams", Chat, "https://token-plan-ams.xiaomimimo.com/v1", &["XIAOMI_TOKEN_PLAN_AMS_API_KEY"], "mimo-v2.6-pro").with(MIMO),
    preset("xiaomi-token-plan-cn", Chat, "https://token-plan-cn.xiaomimimo.com/v1", &["XIAOMI_TOKEN_PLAN_CN_API_KEY"], "mimo-v2.6-pro").with(MIMO),
    preset("xiaomi-token-plan-sgp", Chat, "https://token-plan-sgp.xiaomimimo.com/v1", &["XIAOMI_TOKEN_PLAN_SGP_API_KEY"], "mimo-v2.6-pro").with(MIMO),
    preset("yolo-auto", Chat, "https://yolo-auto.com/v1", &["YOLO_AUTO_API_KEY"], "qwen3.8-flash").with(QWEN_TEMPLATE).asking(),
    preset("zai", Chat, "https://api.z.ai/api/coding/paas/v4", &["ZAI_API_KEY"], "glm-5.4").with(GLM),
    preset("zenmux", Chat, "https://zenmux.ai/api/v1", &["ZENMUX_API_KEY"], "anthropic/claude-opus-5").asking(),
    preset("zhipu-coding-plan", Chat, "https://open.bigmodel.cn/api/coding/paas/v4", &["ZHIPU_API_KEY"], "glm-5.4").with(GLM),
];

const fn preset(
    id: &'static str,
    api: Api,
    base_url: &'static str,
    key_variables: &'static [&'static str],
    default: &'static str,
) -> Preset {
    // `Preset::fill` gives the address, from a variable that is named after the id.
    let hosted = Hosted { id, api, base_url, key_variables, url_variable: "", default, service: None };
    Preset { hosted, compat: "{}", asks_for_models: false, other_urls: &[] }
}

impl Preset {
    const fn with(self, compat: &'static str) -> Self {
        Self { compat, ..self }
    }

    const fn asking(self) -> Self {
        Self { asks_for_models: true, ..self }
    }

    const fn also_at(self, other_urls: &'static [(Api, &'static str)]) -> Self {
        Self { other_urls, ..self }
    }

    pub fn named(id: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.hosted.id == id)
    }

    /// The preset that an entry of `models.yml` changes. One with an address describes a provider of its own.
    pub fn behind(id: &str, spec: &ProviderSpec) -> Option<&'static Self> {
        let has_address = spec.base_url.is_some() || spec.models.iter().flatten().any(|model| model.base_url.is_some());
        Self::named(id).filter(|_| !has_address)
    }

    /// `spec`, with what it leaves out filled in.
    pub fn fill(&self, spec: ProviderSpec, variables: &Variables) -> ProviderSpec {
        let url_variable = format!("{}_BASE_URL", self.hosted.id.to_uppercase().replace('-', "_"));
        let mut compat: Map<String, Value> = serde_json::from_str(self.compat).expect("it is a JSON object");
        merge(&mut compat, spec.compat.iter().flatten());
        let own_list = DiscoverySpec { r#type: "openai-models-list".into(), timeout_ms: None, inject_v1: Some(false) };
        ProviderSpec {
            base_url: Some(variables.get(&url_variable).unwrap_or_else(|| self.hosted.base_url.into())),
            compat: Some(compat),
            discovery: spec.discovery.or(self.asks_for_models.then_some(own_list)),
            ..spec
        }
    }

    /// The API of a model that the catalogue does not place.
    pub fn api_for(&self, id: &str) -> Option<Api> {
        let has_messages = self.other_urls.iter().any(|(api, _)| *api == Messages);
        (has_messages && id.contains("claude")).then_some(Messages)
    }

    /// Where `api` is served, if that is not at `base_url`. An address that the user gave serves every API.
    pub fn other_url(&self, api: Api, base_url: &str) -> Option<&'static str> {
        let (_, url) = self.other_urls.iter().find(|(other, _)| *other == api && base_url == self.hosted.base_url)?;
        Some(url)
    }
}

#[cfg(test)]
mod tests {
    use super::super::builtin::HOSTED;
    use super::*;

    const MANUAL: &str = include_str!("../../../docs/models.md");

    #[test]
    fn the_manual_has_each_preset_as_it_is() {
        let row = |preset: &Preset| {
            let Hosted { id, key_variables, default, .. } = preset.hosted;
            let mark = |name| if SHARED_VARIABLES.contains(name) { " †" } else { "" };
            let keys: Vec<_> = key_variables.iter().map(|name| format!("`{name}`{}", mark(name))).collect();
            let models = if preset.asks_for_models { "asked" } else { "bundled" };
            format!("| `{id}` | {} | `{default}` | {models} |\n", keys.join(", "))
        };
        let table = format!("|---|---|---|---|\n{}\n", PRESETS.iter().map(row).collect::<String>());
        assert!(MANUAL.contains(&table), "docs/models.md should have:\n{table}");
    }

    #[test]
    fn every_preset_is_well_formed() {
        assert!(PRESETS.is_sorted_by(|one, next| one.hosted.id < next.hosted.id));
        for Preset { hosted, compat, .. } in PRESETS {
            assert!(HOSTED.iter().all(|other| other.id != hosted.id), "{}", hosted.id);
            assert!(crate::base::http::web_url(hosted.base_url).is_some(), "{}", hosted.id);
            serde_json::from_str::<Map<String, Value>>(compat).expect(hosted.id);
        }
    }
}
