//! The `routes!` macro, with which each file declares its routes.

/// Declares routes. Each has its method and path, its handler, its OpenAPI operation id, and its summary. After
/// `refuses` come the error codes that it can return, besides those that `document/errors.rs` infers.
///
/// `LIFECYCLE` declares three routes: `POST` to the path's `/pause`, `/resume` and `/end`. The handler is given the
/// path's id and the `LifecycleAction`. The verb is prefixed to the operation id and the summary. Pausing and resuming
/// can also refuse with `wrong_state`. A route that refuses with `version_mismatch` takes `If-Match`.
macro_rules! routes {
    ($($method:ident $path:literal => $handler:ident, $name:literal, $summary:literal $(, refuses [$($code:ident),+])?;)+) => {{
        let mut table = Routes::new();
        $(routes!(@$method table, $path, $handler, $name, $summary, [$($($code),+)?]);)+
        table
    }};
    (@GET $($route:tt)+) => { routes!(@add get_with, $($route)+) };
    (@PUT $($route:tt)+) => { routes!(@add put_with, $($route)+) };
    (@POST $($route:tt)+) => { routes!(@add post_with, $($route)+) };
    (@PATCH $($route:tt)+) => { routes!(@add patch_with, $($route)+) };
    (@DELETE $($route:tt)+) => { routes!(@add delete_with, $($route)+) };
    (@LIFECYCLE $table:ident, $path:literal, $handler:ident, $name:literal, $summary:literal, [$($code:ident),*]) => {
        for (action, title) in [(LifecycleAction::Pause, "Pause"), (LifecycleAction::Resume, "Resume"), (LifecycleAction::End, "End")] {
            let verb = title.to_lowercase();
            let handler = move |call, Path(id), body| $handler(call, id, action, body);
            let (path, name) = (format!("{}/{verb}", $path), format!("{verb}{}", $name));
            let summary = format!("{title} {}", $summary);
            if let LifecycleAction::End = action {
                routes!(@POST $table, &path, handler, &name, &summary, [$($code),*]);
            } else {
                routes!(@POST $table, &path, handler, &name, &summary, [wrong_state $(, $code)*]);
            }
        }
    };
    (@add $method:ident, $table:ident, $path:expr, $handler:ident, $name:expr, $summary:expr, [$($code:ident),*]) => {{
        $(const _: axum::http::StatusCode = $crate::http::status_of(stringify!($code));)*
        let route = aide::axum::routing::$method($handler, |operation| {
            $crate::routes::openapi::with_error_codes(operation.id($name).summary($summary), &[$(stringify!($code)),*])
        });
        $table = $table.api_route($path, route);
    }};
}
pub(super) use routes;
