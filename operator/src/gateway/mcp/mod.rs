//! A screen's MCP endpoint. It has no sessions, so any replica answers any request, and neither
//! connecting nor listing touches the desktop.

mod describe;
mod tools;
mod workspace;

use super::{
    auth::Permit,
    reply::{self, Reply},
};
use axum::{body::Body, extract::Request};
use botscreen_protocol::{Error, limits};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde::Deserialize;
use std::sync::{Arc, LazyLock};

#[derive(Deserialize)]
struct Catalogue {
    instructions: String,
    tools: Vec<Tool>,
}

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("tools.yaml")).expect("a test reads tools.yaml")
});

pub async fn serve(permit: Permit, request: Request) -> Reply {
    permit.bot()?;
    let (parts, body) = request.into_parts();
    let body = reply::bounded_body(&parts.headers, body).await?;
    // The Host check guards servers without authentication from DNS rebinding; this one has a token.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(limits::REQUEST_BYTES)
        .disable_allowed_hosts();
    let server = move || Ok(Server(permit.clone()));
    let service =
        StreamableHttpService::new(server, Arc::new(NeverSessionManager::default()), config);
    Ok(service
        .handle(Request::from_parts(parts, Body::from(body)))
        .await
        .map(Body::new))
}

struct Server(Permit);

impl Server {
    fn fill(&self, text: &str) -> String {
        text.replace("{geometry}", &self.0.screen.now().resource.spec.geometry)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("botscreen", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.fill(&CATALOGUE.instructions))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut tools = CATALOGUE.tools.clone();
        for description in tools
            .iter_mut()
            .filter_map(|tool| tool.description.as_mut())
        {
            *description = self.fill(description).into();
        }
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !CATALOGUE.tools.iter().any(|tool| tool.name == call.name) {
            return Err(ErrorData::invalid_params(
                format!("there is no tool {:?}", reply::clip(&call.name)),
                None,
            ));
        }
        let running = tools::call(&self.0, &call.name, call.arguments.unwrap_or_default());
        match context.ct.run_until_cancelled(running).await {
            Some(Ok(content)) => Ok(CallToolResult::success(content).into()),
            Some(Err(error)) => Ok(tool_error(&error).into()),
            None => Err(ErrorData::internal_error("the call was cancelled", None)),
        }
    }
}

/// The model reads the text; a program reads the same error from the structured content.
fn tool_error(error: &Error) -> CallToolResult {
    let json = serde_json::to_value(error).expect("an error is plain data");
    let mut result = CallToolResult::error(vec![ContentBlock::text(json.to_string())]);
    result.structured_content = Some(json);
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tool_is_described_to_the_model_and_in_the_manual() {
        let manual = include_str!("../../../../docs/tools.md");
        for tool in &CATALOGUE.tools {
            assert!(
                tool.description
                    .as_ref()
                    .is_some_and(|text| text.len() > 40),
                "{}",
                tool.name
            );
            assert_eq!(tool.input_schema["type"], "object", "{}", tool.name);
            assert!(
                manual.contains(&format!("`{}`", tool.name)),
                "docs/tools.md lacks {}",
                tool.name
            );
        }
    }
}
