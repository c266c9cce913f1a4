-- Quarto's filter for the site. The notebooks hold only what JupyterLab can show, and this turns
-- their conventions (see CONTRIBUTING.md) into captions, folded answers, numbers and downloads.

local function is_html(block, pattern)
  return block and block.t == "RawBlock" and block.text:match(pattern)
end

local function is_cell(block)
  return block and block.t == "Div" and block.classes:includes("cell")
end

local function is_answer(block)
  local code = is_cell(block) and block.content[1]
  return code and code.t == "CodeBlock" and code.text:match("^# Answer")
end

local function is_caption(block)
  local first = block and block.t == "Para" and block.content[1]
  return first and first.t == "Strong" and pandoc.utils.stringify(first) == "Figure."
end

local function html(text)
  return pandoc.RawBlock("html", text)
end

local function escape(text)
  return (text:gsub("&", "&amp;"):gsub("<", "&lt;"):gsub(">", "&gt;"))
end

-- The words of a caption, with its TeX as Unicode, for a screen reader.
local function spoken(caption)
  local words = pandoc.Inlines({ table.unpack(caption.content, 3) })
  local _, text = pandoc.log.silence(function()
    return pandoc.write(pandoc.Pandoc(pandoc.Plain(words)), "plain", { wrap_text = "none" })
  end)
  return (text:gsub("%s+$", ""))
end

-- `block` as a figure with that caption, or nil if it holds neither a picture nor a slider.
local function as_figure(block, caption)
  local found = false
  local described = pandoc.Blocks({ block }):walk({
    Image = function(image)
      found, image.attributes["fig-alt"] = true, spoken(caption)
      image.caption = {}
      return image
    end,
    Figure = function(figure)
      return figure.content
    end,
    RawBlock = function(raw)
      found = found or raw.text:find('class="slider"', 1, true)
    end,
  })
  if found then
    local opening = pandoc.Blocks({ html("<figure>") })
    local words = { html("<figcaption>"), pandoc.Plain(caption.content), html("</figcaption></figure>") }
    return pandoc.Div(opening .. described .. pandoc.Blocks(words))
  end
end

-- Give `caption` to the last of `blocks`, or to the picture in it if it is a cell.
local function attach(blocks, caption)
  local parts = is_cell(blocks[#blocks]) and blocks[#blocks].content or blocks
  for i = #parts, parts == blocks and #parts or 1, -1 do
    local figure = as_figure(parts[i], caption)
    if figure then
      parts[i] = figure
      return true
    end
  end
end

-- Quarto wraps each Markdown cell in a div, which would keep a cell from its neighbours.
local function unwrap(div)
  if div.classes:includes("cell") and div.classes:includes("markdown") then
    return div.content
  end
end

local function with_captions(blocks)
  local out = pandoc.Blocks({})
  for _, block in ipairs(blocks) do
    if not (is_caption(block) and #out > 0 and attach(out, block)) then
      out:insert(block)
    end
  end
  return out
end

local function with_answers_folded(blocks)
  local out = pandoc.Blocks({})
  for _, block in ipairs(blocks) do
    if is_answer(block) and is_html(out[#out], "^</details>") then
      out:insert(#out, block)
    else
      out:insert(block)
    end
  end
  return out
end

local function for_the_site(link)
  if link.target:match("^[./]*free_electrons%.py$") then -- Quarto would take it for a page's source
    link.attributes["download"], link.attributes["data-noresolveinput"] = "", "true"
    return link
  end
  -- JupyterLab's anchor for a heading keeps its capitals and punctuation, and pandoc's does not.
  local page, anchor = link.target:match("^([^:#]*)#(.+)$")
  if anchor then
    link.target = page .. "#" .. pandoc.text.lower(anchor):gsub("[,:;?!'()]", "")
    return link
  end
end

-- Markdown's rows of dashes say nothing about widths, so leave those to the browser.
local function natural_widths(tabular)
  tabular.colspecs = tabular.colspecs:map(function(column)
    return { column[1] }
  end)
  return tabular
end

-- The module that each exported cell goes to, by the cell's id. nbdev's copy has lost the directives.
local function exported_cells()
  local name = pandoc.path.make_relative(quarto.doc.input_file, quarto.project.directory)
  local file = io.open(pandoc.path.join({ quarto.project.directory, "../nbs", name }))
  local found, module = {}, nil
  for _, cell in ipairs(file and pandoc.json.decode(file:read("a")).cells or {}) do
    local first_line = cell.cell_type == "code" and cell.source[1] or ""
    module = first_line:match("^#| default_exp (%S+)") or module
    if first_line:match("^#| exports") then
      found[cell.id] = "bloch_nb." .. module
    end
  end
  return found
end

local function download_link(name)
  -- Without data-noresolveinput, Quarto would point the link at the notebook's page.
  return html(
    ('<p class="download"><a href="%s/notebooks/%s" download data-noresolveinput="true">'):format(
      quarto.project.offset, name
    ) .. '<i class="bi bi-download"></i> Download this page as a notebook</a></p>'
  )
end

-- The folder of KaTeX, if its command is on the PATH. Without it, equations are left as MathML.
local function find_katex()
  local found, program = pcall(pandoc.pipe, "sh", { "-c", 'realpath "$(command -v katex)" 2>&1' }, "")
  local folder = found and pandoc.path.directory(program) .. "/dist/"
  return folder and io.open(folder .. "katex.min.js") and folder
end

local function with_katex(doc, folder)
  quarto.doc.add_html_dependency({
    name = "katex",
    scripts = { folder .. "katex.min.js" },
    stylesheets = { folder .. "katex.min.css" },
  })
  return doc:walk({
    Math = function(math)
      local kind = math.mathtype == "DisplayMath" and "display" or "inline"
      return pandoc.RawInline("html", ('<span class="math %s">%s</span>'):format(kind, escape(math.text)))
    end,
  })
end

-- MathML has no \tag, so the number goes at the end of the line.
local function tag_in_line(math)
  local formula, tag, rest = math.text:match("^(.*)\\tag{(.-)}(.*)$")
  if tag then
    math.text = ("%s%s \\quad \\text{(%s)}"):format(formula, rest, tag)
    return math
  end
end

-- For any HTML output, Quarto loads jQuery and RequireJS from another host. Our sliders need neither.
local function offline(includes)
  return includes:walk({
    RawBlock = function(raw)
      return raw.text:find("cdn.jsdelivr.net", 1, true) and {} or nil
    end,
  })
end

function Pandoc(doc)
  local name = pandoc.path.filename(quarto.doc.input_file)
  local has_code = false
  doc = doc:walk({
    Div = unwrap,
    Link = for_the_site,
    Table = natural_widths,
    CodeBlock = function(code)
      has_code = has_code or code.classes:includes("cell-code")
    end,
  })
  local exported = exported_cells()
  for _, block in ipairs(doc.blocks:filter(is_cell)) do
    block.attributes["data-module"] = exported[block.identifier:gsub("^cell%-", "")]
  end
  doc.blocks = with_answers_folded(with_captions(doc.blocks))
  if has_code then
    doc.blocks:insert(1, download_link(name))
  end

  doc.meta["header-includes"] = doc.meta["header-includes"]:map(offline)

  local number = tonumber(name:match("^(%d+)_"))
  if number then
    doc.meta.title = pandoc.Inlines(number .. ". ") .. doc.meta.title
  end

  local katex = find_katex()
  doc = katex and with_katex(doc, katex) or doc:walk({ Math = tag_in_line })
  quarto.doc.add_html_dependency({ name = "book", scripts = { "book.js" } })
  return doc
end
