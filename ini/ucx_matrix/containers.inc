# The containers of ucx_matrix.ini.

[Step: image]
include_section = Parameters
skip_section = &eq(&regexp("@containers@", "minimal"), 0)
command = sh "@data@/make-image.sh"

[Wrapper: container]
include_section = Parameters
module = @runtime@
image = &if(&eq("@container@", minimal), "&step_dir(image)", &if(&eq("@container@", host), "/", "@images@/@container@"))
bind = "@modulefiles@:/site/modulefiles:ro" "@data@:ro"

[Wrapper: builder]
include_section = Wrapper: container
container = @build_container@
