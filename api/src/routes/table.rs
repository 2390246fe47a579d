//! The form in which each file declares its routes.

/// A route is its method and path, its handler, its name in generated clients, and its summary. After `refuses`
/// come the codes that it can answer with, besides those that `document/errors.rs` infers from its form.
///
/// `STEER` stands for `POST` to the path's `/pause`, `/resume` and `/end`. Its handler is given the path's
/// id and the `LifecycleAction`, and its name and summary are put after the verb. The first two refuse with `wrong_state`.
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
    (@STEER $table:ident, $path:literal, $handler:ident, $name:literal, $summary:literal, [$($code:ident),*]) => {
        for (steer, title) in [(LifecycleAction::Pause, "Pause"), (LifecycleAction::Resume, "Resume"), (LifecycleAction::End, "End")] {
            let verb = title.to_lowercase();
            let handler = move |call, Path(id), body| $handler(call, id, steer, body);
            let (path, name) = (format!("{}/{verb}", $path), format!("{verb}{}", $name));
            let summary = format!("{title} {}", $summary);
            if let LifecycleAction::End = steer {
                routes!(@POST $table, &path, handler, &name, &summary, [$($code),*]);
            } else {
                routes!(@POST $table, &path, handler, &name, &summary, [wrong_state $(, $code)*]);
            }
        }
    };
    (@add $method:ident, $table:ident, $path:expr, $handler:ident, $name:expr, $summary:expr, [$($code:ident),*]) => {{
        $(const _: axum::http::StatusCode = $crate::http::status_of(stringify!($code));)*
        let route = aide::axum::routing::$method($handler, |operation| {
            $crate::routes::document::refusing(operation.id($name).summary($summary), &[$(stringify!($code)),*])
        });
        $table = $table.api_route($path, route);
    }};
}
pub(super) use routes;
