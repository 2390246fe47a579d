//! The form in which each file declares its routes.

/// A route is its method and path, its handler, its name in generated clients, and its summary.
///
/// `STEER` stands for `POST` to the path's `/pause`, `/resume` and `/end`. Its handler is given the path's
/// id and the `Steer`, and its name and summary are put after the verb.
macro_rules! routes {
    ($($method:ident $path:literal => $handler:ident, $name:literal, $summary:literal;)+) => {{
        let mut table = Routes::new();
        $(routes!(@$method table, $path, $handler, $name, $summary);)+
        table
    }};
    (@GET $($route:tt)+) => { routes!(@add get_with, $($route)+) };
    (@PUT $($route:tt)+) => { routes!(@add put_with, $($route)+) };
    (@POST $($route:tt)+) => { routes!(@add post_with, $($route)+) };
    (@PATCH $($route:tt)+) => { routes!(@add patch_with, $($route)+) };
    (@DELETE $($route:tt)+) => { routes!(@add delete_with, $($route)+) };
    (@STEER $table:ident, $path:literal, $handler:ident, $name:literal, $summary:literal) => {
        for (steer, title) in [(Steer::Pause, "Pause"), (Steer::Resume, "Resume"), (Steer::End, "End")] {
            let verb = title.to_lowercase();
            let handler = move |call, Path(id), body| $handler(call, id, steer, body);
            let (path, name) = (format!("{}/{verb}", $path), format!("{verb}{}", $name));
            routes!(@POST $table, &path, handler, &name, &format!("{title} {}", $summary));
        }
    };
    (@add $method:ident, $table:ident, $path:expr, $handler:ident, $name:expr, $summary:expr) => {{
        let route = aide::axum::routing::$method($handler, |operation| operation.id($name).summary($summary));
        $table = $table.api_route($path, route);
    }};
}
pub(super) use routes;
